//go:build linux

package harness

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Terminal is the user's side of a pseudo-terminal on which a command runs.
type Terminal struct {
	*os.File
	t      *testing.T
	Screen string // all that Await has read
}

// StartOnTerminal starts a command on a terminal of its own.
func StartOnTerminal(t *testing.T, cmd *exec.Cmd, rows, columns uint16) *Terminal {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	Must(t, err)
	Must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	Must(t, err)
	user := &Terminal{File: os.NewFile(uintptr(fd), "ptmx"), t: t}
	t.Cleanup(func() { _ = user.Close() })
	user.Resize(rows, columns)
	program, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Must(t, err)
	defer program.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = program, program, program
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	Must(t, cmd.Start())
	return user
}

// Resize changes the size of the window.
func (term *Terminal) Resize(rows, columns uint16) {
	raw, err := term.SyscallConn()
	Must(term.t, err)
	Must(term.t, raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})
	}))
	Must(term.t, err)
}

// Await reads until the screen has shown a text.
func (term *Terminal) Await(text string) {
	term.t.Helper()
	Must(term.t, term.SetReadDeadline(time.Now().Add(Patience)))
	for buffer := make([]byte, 4096); !strings.Contains(term.Screen, text); {
		n, err := term.Read(buffer)
		if term.Screen += string(buffer[:n]); err != nil {
			term.t.Fatalf("no %q on the screen: %v\n%s", text, err, term.Screen)
		}
	}
}

// Press types.
func (term *Terminal) Press(keys string) {
	_, err := term.WriteString(keys)
	Must(term.t, err)
}
