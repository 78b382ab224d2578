package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/codec"
)

const (
	maxFrameBytes  = 256 << 20 // room for the whole list of the fullest node
	maxHelloBytes  = 4 << 20
	writeTimeout   = 30 * time.Second
	maxPooledBytes = 64 << 10
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func recycle(buffer *bytes.Buffer) {
	if buffer.Reset(); buffer.Cap() <= maxPooledBytes {
		buffers.Put(buffer)
	}
}

// framed carries messages over a connection, each after its length in four bytes.
// One goroutine may read while another writes.
type framed struct {
	net.Conn
	in   *bufio.Reader // nil while it rests
	last *bytes.Buffer // from which the message last read may have borrowed
}

// Only the few sessions that are reading have a reader, so it can be large enough for most messages.
var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 4<<10) }}

func (f *framed) reader() *bufio.Reader {
	if f.in == nil {
		f.in = readers.Get().(*bufio.Reader)
		f.in.Reset(f.Conn)
	}
	return f.in
}

// rest gives up the reader until the next read, unless it holds bytes.
func (f *framed) rest() {
	f.forgetLast()
	if f.in != nil && f.in.Buffered() == 0 {
		f.in.Reset(nil)
		readers.Put(f.in)
		f.in = nil
	}
}

func (f *framed) forgetLast() {
	if f.last != nil {
		recycle(f.last)
		f.last = nil
	}
}

func (f *framed) write(message any) error {
	frame := buffers.Get().(*bytes.Buffer)
	defer recycle(frame)
	frame.WriteString("size")
	if err := codec.Append(frame, message); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(frame.Len()-4))
	if err := f.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	_, err := f.Write(frame.Bytes())
	return err
}

// read decodes the next message. What that borrows lasts until the next read or rest.
func (f *framed) read(message any, limit int) error {
	f.forgetLast()
	header, err := f.reader().Peek(4)
	if err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(header))
	if size > limit {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	f.last = buffers.Get().(*bytes.Buffer)
	// The buffer grows with what arrives, not with what the peer announces.
	frame := f.last.AvailableBuffer()
	for left := 4 + size; left > 0; {
		step := min(left, max(maxPooledBytes, len(frame)))
		frame = slices.Grow(frame, step)
		if _, err := io.ReadFull(f.in, frame[len(frame):len(frame)+step]); err != nil {
			return err
		}
		frame, left = frame[:len(frame)+step], left-step
	}
	*f.last = *bytes.NewBuffer(frame)
	return codec.Unmarshal(frame[4:], message)
}
