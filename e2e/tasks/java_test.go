//go:build linux

package tasks

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	h "github.com/drover-project/drover/e2e/harness"
)

const greeter = `public class Greeter {
  public static void main(String[] args) {
    System.out.println(System.getProperty("greeting") + " " + args[0] + " from " + System.getProperty("user.name"));
  }
}`

func TestJavaRunsAJarAndAClassInTheSandbox(t *testing.T) {
	t.Parallel()
	h.NeedRoot(t)
	dir := h.TempDir(t)
	h.Must(t, os.WriteFile(filepath.Join(dir, "Greeter.java"), []byte(greeter), 0o644))
	for _, argv := range [][]string{{"javac", "Greeter.java"}, {"jar", "cfe", "greeter.jar", "Greeter", "Greeter.class"}} {
		cmd := exec.Command(h.NeedProgram(t, argv[0], "install default-jdk-headless"), argv[1:]...)
		cmd.Dir = dir
		h.Output(t, cmd)
	}
	jvm := func(name, what string) string {
		return fmt.Sprintf(`task %q {
  driver = "java"
  config {
    %s
    jvm_options = ["-Xmx32m", "-Dgreeting=hello"]
    args        = ["${NOMAD_TASK_NAME}"]
  }
  resources {
    cpu    = 100
    memory = 192
  }
}`, name, what)
	}

	c, _ := oneNode(t)
	a := launch(t, c, job("batch", "java",
		"constraint {\n attribute = \"${attr.driver.java.version}\"\n operator = \"is_set\"\n}",
		task("fetch", "cp "+dir+"/greeter.jar $NOMAD_ALLOC_DIR", `lifecycle { hook = "prestart" }`),
		jvm("jar", `jar_path = "${NOMAD_ALLOC_DIR}/greeter.jar"`),
		jvm("class", "class = \"Greeter\"\n class_path = \"/alloc/greeter.jar\""),
	)).wait("complete")
	a.waitOutput("jar", "hello jar from nobody\n")
	a.waitOutput("class", "hello class from nobody\n")
}
