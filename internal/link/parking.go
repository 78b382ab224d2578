package link

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A node is silent nearly all the time. A goroutine that waited for each would cost more memory than all
// else about it, and a third of the collector's time. So a silent session is parked, and has none.

// parked holds what is to be done when a socket has something to read, or is closed.
var parked = struct {
	sync.Mutex
	resumes map[uint64]func() // by the socket's ID
}{resumes: map[uint64]func(){}}

// unpark returns nil to all but its first caller.
func unpark(id uint64) (resume func()) {
	parked.Lock()
	defer parked.Unlock()
	resume = parked.resumes[id]
	delete(parked.resumes, id)
	return resume
}

func wake(id uint64) {
	if resume := unpark(id); resume != nil {
		go resume()
	}
}

type systemConn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// socket is a connection of the system's, below any TLS, on which a session can be parked.
type socket struct {
	systemConn
	id uint64 // never used again, unlike a file's number
}

var lastSocketID atomic.Uint64

// Close wakes a parked session, since the system says nothing of a socket that is gone.
func (s *socket) Close() error {
	defer wake(s.id)
	return s.systemConn.Close()
}

// parkable is an admitted connection with the socket below it.
type parkable struct {
	net.Conn
	socket *socket
}

// park has resume called, on a goroutine of its own, once a read would not wait. If it returns false, the caller is to read on.
func (f *framed) park(resume func()) bool {
	conn, ok := f.Conn.(parkable)
	if !ok || f.holdsUnread() {
		return false
	}
	f.rest()
	parked.Lock()
	parked.resumes[conn.socket.id] = resume
	parked.Unlock()
	return conn.socket.watchOnce() == nil || unpark(conn.socket.id) == nil
}

// holdsUnread reports bytes that have left the socket. A read that is past its deadline gets only those, also from TLS.
func (f *framed) holdsUnread() bool {
	_ = f.SetReadDeadline(time.Unix(1, 0)) // it fails if the connection is closed, and then so does the read
	_, err := f.reader().Peek(1)
	_ = f.SetReadDeadline(time.Time{})
	return !errors.Is(err, os.ErrDeadlineExceeded)
}
