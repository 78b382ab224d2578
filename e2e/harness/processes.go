//go:build linux

package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func pids() []int {
	entries, _ := os.ReadDir("/proc")
	var all []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			all = append(all, pid)
		}
	}
	return all
}

func parentOf(pid int) int {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

func descendants(root int) []int {
	children := map[int][]int{}
	for _, pid := range pids() {
		parent := parentOf(pid)
		children[parent] = append(children[parent], pid)
	}
	found := slices.Clone(children[root])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// workingIn finds the tasks and supervisors that outlived a killed agent: those
// whose working folder or open files lie in its data folder.
func workingIn(dir string) []int {
	var found []int
	for _, pid := range pids() {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		inside := slices.ContainsFunc(append(links, fmt.Sprintf("/proc/%d/cwd", pid)), func(link string) bool {
			target, _ := os.Readlink(link)
			return strings.HasPrefix(target, dir+"/")
		})
		if inside && pid != os.Getpid() {
			found = append(append(found, pid), descendants(pid)...)
		}
	}
	return found
}

func killAll(pids []int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// removeCgroups removes the cgroups that a killed client has named after its
// allocations. Each is busy until its killed processes have gone.
func removeCgroups(dataDir string) {
	allocs, _ := filepath.Glob(filepath.Join(dataDir, "alloc", "*-*"))
	deadline := time.Now().Add(5 * time.Second)
	for _, alloc := range allocs {
		groups, _ := filepath.Glob("/sys/fs/cgroup/*/*/" + filepath.Base(alloc) + "*")
		for _, group := range groups {
			for errors.Is(syscall.Rmdir(group), syscall.EBUSY) && time.Now().Before(deadline) {
				time.Sleep(pollInterval)
			}
		}
	}
}
