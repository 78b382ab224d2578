//go:build linux

package tasks

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestAnotherUsersTaskGetsThroughTheDataFolder(t *testing.T) {
	t.Parallel()
	h.NeedRoot(t)
	h.NeedBusybox(t)
	dir := filepath.Join(h.TempDir(t), "made", "by", "the", "agent")
	c := h.Start(t, fmt.Sprintf("data_dir = %q", dir))
	c.AddNode("n1", fmt.Sprintf("data_dir = %q", dir))
	launch(t, c, job("batch", "passes", task("t", "true", `user = "nobody"`))).wait("complete")
	private, err := os.Stat(filepath.Join(dir, "server"))
	h.Must(t, err)
	h.Equal(t, "the mode of the server's folder", private.Mode().Perm(), 0o700)

	h.Must(t, os.Chmod(dir, 0o700))
	barred := launch(t, c, job("batch", "barred", task("t", "true", `user = "nobody"`))).wait("failed")
	h.Mentions(t, barred.history(), "data_dir")
}
