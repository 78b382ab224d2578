//go:build linux

package harness

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Need skips the test when something it depends on is absent. If $CI is set it
// fails the test instead, so that a green run there has left nothing out.
func Need(t *testing.T, present bool, what string) {
	t.Helper()
	switch {
	case present:
	case os.Getenv("CI") != "":
		t.Fatal("this test needs " + what)
	default:
		t.Skip("this test needs " + what)
	}
}

// NeedRoot is Need for the privileges of root.
func NeedRoot(t *testing.T) {
	t.Helper()
	Need(t, os.Geteuid() == 0, "root: run it under sudo")
}

// NeedProgram is Need for a program on $PATH, whose path it returns.
func NeedProgram(t *testing.T, name, remedy string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, err == nil, name+" on PATH: "+remedy)
	return path
}

// NeedBusybox is Need for a /bin/busybox that runs without any library.
func NeedBusybox(t *testing.T) {
	t.Helper()
	binary, err := elf.Open("/bin/busybox")
	if err == nil {
		defer binary.Close()
	}
	Need(t, err == nil && binary.Section(".interp") == nil, "a static /bin/busybox: install busybox-static")
}

// ExecConfig is the config of a node that runs exec tasks. The driver fills a
// chroot for each task, so this one holds busybox alone.
func ExecConfig(t *testing.T) string {
	t.Helper()
	NeedRoot(t)
	NeedBusybox(t)
	return `client { chroot_env = { "/bin/busybox" = "/bin/busybox" } }`
}

// BridgeConfig is the config of a node that offers bridge networks.
func BridgeConfig(t *testing.T) string {
	t.Helper()
	NeedRoot(t)
	NeedProgram(t, "iptables", "install iptables")
	const dir = "/usr/lib/cni"
	_, err := os.Stat(filepath.Join(dir, "bridge"))
	Need(t, err == nil, "the CNI plugins in "+dir+": install containernetworking-plugins")
	return fmt.Sprintf("client { cni_path = %q }", dir)
}

// NeedFolder is Need for outside files, which are no part of the project. A relative path begins at
// the module's root. It returns the absolute one.
func NeedFolder(t *testing.T, path, what string) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(ModuleRoot(t), path)
	}
	_, err := os.Stat(path)
	Need(t, err == nil, what+" in "+path+": name their folder with -folder")
	return path
}

// NeedCSIDriver is Need for the mock driver of kubernetes-csi/csi-test, whose path it returns.
func NeedCSIDriver(t *testing.T) string {
	t.Helper()
	return NeedProgram(t, "mock-driver", "CGO_ENABLED=0 go install github.com/kubernetes-csi/csi-test/v4/cmd/mock-driver@v4.1.0")
}

// CSIConfig is ExecConfig with that driver in the chroot too, as /bin/mock-driver.
func CSIConfig(t *testing.T) string {
	t.Helper()
	NeedRoot(t)
	NeedBusybox(t)
	return fmt.Sprintf(`client { chroot_env = { "/bin/busybox" = "/bin/busybox", %q = "/bin/mock-driver" } }`, NeedCSIDriver(t))
}

// NeedNomad is Need for the real Nomad, whose path it returns.
func NeedNomad(t *testing.T) string {
	t.Helper()
	return NeedProgram(t, "nomad", "install Nomad 1.11, as bin/install-peers does")
}
