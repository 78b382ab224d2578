// Package child is the supervisor process itself, and what it and the agent agree on.
//
// The supervisor is the agent's own binary, which this package takes over from
// init. Go initialises a package as soon as its imports allow, so by importing
// next to nothing (not even fmt) it runs before the rest of the program has
// spent time or memory. A test guards that.
//
// A supervisor works in a folder of its own, reads a Spec from its standard
// input, and inherits two FIFOs of that folder. No process ID is used to reach it.
// A supervisor outlives upgrades of the agent, so the files' formats only grow.
package child

import (
	"errors"
	"io"
	"os"
	"strconv"
)

// ProcessName is the argv[0] that makes the binary a supervisor.
const ProcessName = "drover-supervisor"

// EntryName is the argv[0] that makes the binary enter a task's surroundings and then become a
// program there. It reads a Spec from descriptor 3, and writes to descriptor 4 why it failed.
const EntryName = "drover-entry"

// The files in a supervisor's folder.
const (
	// ControlFIFO is descriptor 3. Each byte written to it is a signal for the task.
	ControlFIFO = "control"
	// AliveFIFO is descriptor 4. It yields one byte once the start is recorded,
	// and its end once the supervisor is gone.
	AliveFIFO = "alive"
	// StatusFile gains a line for each of the records below.
	StatusFile = "status"
)

// The first words of the status file's lines.
const (
	Started = "started" // then the task's process ID and the supervisor's
	Failed  = "failed"  // then why the task could not start, quoted
	Exited  = "exited"  // then the exit code, the signal and the time in Unix nanoseconds
)

// Spec is the process to run.
type Spec struct {
	Path string   // in a Sandbox, or with Join, a bare name is looked for on the PATH of Env
	Args []string // with argv[0]
	Env  []string
	Dir  string

	SetUser  bool
	UID, GID int
	Groups   []int

	OOMScoreAdj int

	// Output goes to the logs of Task in AllocRoot, or nowhere if that is empty.
	AllocRoot   string
	Task        string
	LogFiles    int
	LogFileSize int

	Cgroups        []string // the folders of those to join
	UnifiedCgroups bool
	Network        string // the file of a network namespace to join

	Sandbox Sandbox
	// Join makes the entry use a running task's sandbox, whose namespaces are the descriptors from 5 on.
	Join bool
}

// JoinedNamespaces are what Spec.Join is handed, in order. Whoever starts the entry sees to the PID namespace.
var JoinedNamespaces = [...]string{"ipc", "uts", "mnt"}

// Sandbox is what sets an isolated process apart from the host. Spec's Path and Dir lie inside it.
type Sandbox struct {
	Root    string // the host's folder that becomes /; empty for no sandbox
	NoPivot bool
	Mounts  []Mount // in order

	OwnPIDs, OwnIPC bool
	Hostname        string

	// Capabilities are the numbers of those that the process has, whatever its user. It can gain no others.
	Capabilities []int
}

// Mount shows a path of the host in a sandbox.
type Mount struct {
	Source, Target string
	ReadOnly       bool
	Devices        bool   // device files in it can be opened
	Propagation    string // as in driver.Mount
	Link           bool   // it is no mount but a symbolic link, whose text is Source
}

// fields passes each field through c. A new field needs only a line here, at the end.
func (s *Spec) fields(c *coder) {
	c.text(&s.Path)
	list(c, &s.Args, c.text)
	list(c, &s.Env, c.text)
	c.text(&s.Dir)
	c.flag(&s.SetUser)
	c.number(&s.UID)
	c.number(&s.GID)
	list(c, &s.Groups, c.number)
	c.number(&s.OOMScoreAdj)
	c.text(&s.AllocRoot)
	c.text(&s.Task)
	c.number(&s.LogFiles)
	c.number(&s.LogFileSize)
	list(c, &s.Cgroups, c.text)
	c.flag(&s.UnifiedCgroups)
	c.text(&s.Network)
	c.text(&s.Sandbox.Root)
	c.flag(&s.Sandbox.NoPivot)
	list(c, &s.Sandbox.Mounts, func(m *Mount) {
		c.text(&m.Source)
		c.text(&m.Target)
		c.flag(&m.ReadOnly)
		c.flag(&m.Devices)
		c.text(&m.Propagation)
		c.flag(&m.Link)
	})
	c.flag(&s.Sandbox.OwnPIDs)
	c.flag(&s.Sandbox.OwnIPC)
	c.text(&s.Sandbox.Hostname)
	list(c, &s.Sandbox.Capabilities, c.number)
	c.flag(&s.Join)
}

// Encode returns the form in which a supervisor reads the spec.
func (s *Spec) Encode() []byte {
	var c coder
	s.fields(&c)
	return c.written
}

// Decode fails on a file that is cut short, but fills in the fields that it has. Every text is a part of one string,
// since each size of object that a supervisor makes costs it a page or two for as long as it lives.
func (s *Spec) Decode(file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	data := make([]byte, size)
	if _, err := file.ReadAt(data, 0); err != nil {
		return err
	}
	c := coder{reading: true, unread: string(data)}
	s.fields(&c)
	if c.short {
		return errors.New("the task's description is incomplete")
	}
	return nil
}

// coder writes or reads values as "LENGTH:TEXT". Package encoding/json would
// bring in too much of the program's initialisation.
type coder struct {
	reading bool
	short   bool
	written []byte
	unread  string
}

func (c *coder) text(s *string) {
	if !c.reading {
		c.written = append(append(strconv.AppendInt(c.written, int64(len(*s)), 10), ':'), *s...)
		return
	}
	length := 0
	for i, b := range c.unread {
		if b != ':' {
			length = length*10 + int(b-'0')
			continue
		}
		if rest := c.unread[i+1:]; length <= len(rest) {
			*s, c.unread = rest[:length], rest[length:]
			return
		}
		break
	}
	c.short, c.unread = true, ""
}

func (c *coder) number(n *int) {
	s := strconv.Itoa(*n)
	c.text(&s)
	*n, _ = strconv.Atoi(s)
}

func (c *coder) flag(b *bool) {
	s := strconv.FormatBool(*b)
	c.text(&s)
	*b = s == "true"
}

func list[T any](c *coder, items *[]T, item func(*T)) {
	n := len(*items)
	c.number(&n)
	if c.reading {
		*items = make([]T, n)
	}
	for i := range *items {
		item(&(*items)[i])
	}
}
