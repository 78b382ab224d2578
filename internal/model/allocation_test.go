package model

import (
	"strings"
	"testing"
	"unsafe"
)

func TestNameHoldsWhatTheNameDoes(t *testing.T) {
	a := &Allocation{Job: JobRef{ID: "Café.v2"}, Group: "Web", Index: 123}
	name := strings.ToLower(a.Name())
	for from := range name {
		for to := range name[from:] {
			for _, text := range []string{name[from : from+to], name[from:], name[from:from+to] + "3"} {
				if got := a.NameHolds(text); got != strings.Contains(name, text) {
					t.Errorf("NameHolds(%q) is %v", text, got)
				}
			}
		}
	}
}

func TestAHandleCostsOtherTasksNoMemory(t *testing.T) {
	const sizeClass = 96
	if size := unsafe.Sizeof(TaskState{}); size > sizeClass {
		t.Errorf("a task's state takes %d bytes, want at most %d", size, sizeClass)
	}
}
