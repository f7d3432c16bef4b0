package compression

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// isPadding reports whether a byte may follow a gzip, zlib or bzip2 stream without being part of another. Tape and
// block devices pad with zeros, and scripts add a line end. Any other byte is an error, because it may be data.
func isPadding(c byte) bool { return c == 0 || c == '\n' || c == '\r' || c == ' ' || c == '\t' }

// A memberDecoder reads concatenated gzip or zlib streams (members) as one, and skips the padding after each.
type memberDecoder struct {
	src    bufio.Reader
	member io.Reader
	// open returns a reader of the one member that starts at the next byte of src.
	open func(src *bufio.Reader) (io.Reader, error)
}

func newGzipDecoder() Decoder {
	var member gzip.Reader
	return &memberDecoder{open: func(src *bufio.Reader) (io.Reader, error) {
		err := member.Reset(src)
		member.Multistream(false)
		return &member, err
	}}
}

func newZlibDecoder() Decoder {
	var member io.Reader
	return &memberDecoder{open: func(src *bufio.Reader) (_ io.Reader, err error) {
		if used, ok := member.(zlib.Resetter); ok {
			return member, used.Reset(src, nil)
		}
		member, err = zlib.NewReader(src)
		return member, err
	}}
}

func (d *memberDecoder) Reset(src io.Reader) (err error) {
	d.src.Reset(src)
	d.member, err = d.open(&d.src)
	return err
}

func (d *memberDecoder) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 { // any number of members may be empty
		if n, err = d.member.Read(p); errors.Is(err, io.EOF) {
			err = d.nextMember()
		}
	}
	return n, err
}

// nextMember opens the next member, or returns io.EOF if only padding is left.
func (d *memberDecoder) nextMember() error {
	for {
		c, err := d.src.ReadByte()
		if err != nil {
			return err
		}
		if !isPadding(c) {
			_ = d.src.UnreadByte() // cannot fail after ReadByte
			_, err = d.open(&d.src)
			return unexpectedEOF(err)
		}
	}
}
