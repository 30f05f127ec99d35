// Package pproffile decodes pprof files. The runner checks a daemon's answer with it, and
// the package evidence adds the limits that a file from anywhere needs.
package pproffile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// Parse reads a gzipped pprof profile of any kind, which may unpack to at most limit bytes.
// Unlike profile.ParseData it refuses the legacy text formats, and a profile with no type of
// sample. It is for a daemon's answer. For a file that could be from anywhere, use evidence.ParseProfileOfKind.
func Parse(packed []byte, limit int64) (*profile.Profile, error) {
	var unpacked bytes.Buffer
	if err := Unpack(&unpacked, packed, limit); err != nil {
		return nil, err
	}
	p, err := Decode(unpacked.Bytes())
	if err == nil && len(p.SampleType) == 0 {
		return nil, errors.New("it has no sample types")
	}
	return p, err
}

// unpackers are klauspost's, which are faster than the standard library's.
var unpackers = sync.Pool{New: func() any { return new(gzip.Reader) }}

// Unpack replaces what a buffer holds with an unpacked profile of at most limit bytes.
func Unpack(into *bytes.Buffer, packed []byte, limit int64) error {
	unpacker := unpackers.Get().(*gzip.Reader)
	defer unpackers.Put(unpacker)
	if err := unpacker.Reset(bytes.NewReader(packed)); err != nil {
		return fmt.Errorf("it is not a pprof profile: %w", err)
	}
	into.Reset()
	if _, err := into.ReadFrom(io.LimitReader(unpacker, limit+1)); err != nil {
		return fmt.Errorf("it is cut short or damaged: %w", err)
	}
	if int64(into.Len()) > limit {
		return fmt.Errorf("it unpacks to more than the limit of %s", humanize.IBytes(uint64(limit)))
	}
	return nil
}

// Decode reads an unpacked profile, and checks that it is consistent.
func Decode(unpacked []byte) (*profile.Profile, error) {
	p, err := profile.ParseUncompressed(unpacked)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a pprof profile: %w", err)
	}
	return p, nil
}
