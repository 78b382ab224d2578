package child

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"unsafe"
)

// PollableFIFOs says that Go can wait on a FIFO without holding a thread.
const PollableFIFOs = true

// ignoreUntilFork has the kernel drop a signal, and reports whether it will. The runtime
// is not told, and so gives a child the default, as for any signal that it handles.
func ignoreUntilFork(sig syscall.Signal) bool {
	const ignore, maskBytes = 1, 8
	action := [8]uintptr{ignore}
	return result(syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0)) == nil
}

// watchChildren yields whenever a child may have ended, and leaves it to be reaped.
func watchChildren() <-chan os.Signal {
	wake := make(chan os.Signal)
	go func() {
		const anyChild = 0
		for !errors.Is(result(syscall.Syscall6(syscall.SYS_WAITID, anyChild, 0, 0, syscall.WEXITED|syscall.WNOWAIT, 0, 0)), syscall.ECHILD) {
			wake <- syscall.SIGCHLD
		}
		close(wake)
	}()
	return wake
}

// KillMatching kills each process for which match is true.
func KillMatching(match func(Process) bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat"); err == nil && match(parseStat(stat)) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// parseStat reads "PID (NAME) STATE PARENT GROUP SESSION …", where NAME may hold anything.
func parseStat(stat []byte) Process {
	afterName := len(stat)
	for afterName > 0 && stat[afterName-1] != ')' {
		afterName--
	}
	var numbers [5]int
	field := 0
	for _, b := range stat[afterName:] {
		if b == ' ' {
			field++
		} else if field < len(numbers) {
			numbers[field] = numbers[field]*10 + int(b-'0')
		}
	}
	return Process{Parent: numbers[2], Group: numbers[3], Session: numbers[4]}
}
