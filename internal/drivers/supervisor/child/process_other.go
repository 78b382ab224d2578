//go:build unix && !linux

package child

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// PollableFIFOs says that Go can wait on a FIFO without holding a thread.
const PollableFIFOs = false

func spawn(spec *Spec, files []uintptr) (int, error) {
	if spec.OOMScoreAdj != 0 {
		return 0, errors.New("oom_score_adj works only on Linux")
	}
	return forkExec(spec, files, &syscall.SysProcAttr{})
}

func ignoreUntilFork(syscall.Signal) bool { return false }

// watchChildren yields whenever a child may have ended.
func watchChildren() <-chan os.Signal {
	wake := make(chan os.Signal, 1)
	wake <- syscall.SIGCHLD // for one that has already
	signal.Notify(wake, syscall.SIGCHLD)
	return wake
}

func entry() int { return 1 }

// KillMatching does nothing without /proc, so only the task's process group ends with it.
func KillMatching(func(Process) bool) {}
