//go:build linux

package tasks

import (
	"fmt"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

func TestDispatchPayloadIsWrittenToTheNamedFile(t *testing.T) {
	t.Parallel()
	c, _ := oneNode(t)
	h.Register(t, c, fmt.Sprintf(`
job "convert" {
  type = "batch"
  parameterized {
    payload = "required"
  }
  group "g" {
    %s
  }
}`, task("t", "cat local/in/data.bin", `dispatch_payload { file = "in/data.bin" }`)))

	const payload = "not text: \x00\xff\n"
	reply, _, err := c.API.Jobs().Dispatch("convert", nil, []byte(payload), "", nil)
	h.Must(t, err)
	newAlloc(t, c, reply.DispatchedJobID).wait("complete").waitOutput("t", payload)
}
