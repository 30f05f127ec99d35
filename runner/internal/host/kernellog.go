package host

import (
	"bytes"
	"fmt"
	"io"
	"time"
)

// WriteKernelLog writes up to most bytes with the newest line first, so that a cut costs the oldest.
func (h Host) WriteKernelLog(w io.Writer, most int) error {
	log, err := KernelLog(most)
	if err != nil {
		return err
	}
	uptime, _, _ := bytes.Cut([]byte(h.procFile("uptime")), []byte(" "))
	if _, err := fmt.Fprintf(w, "# Newest first. %s is %s s after boot.\n", timestamp(), uptime); err != nil {
		return err
	}
	for log = bytes.TrimSpace(log); len(log) > 0; {
		start := bytes.LastIndexByte(log, '\n')
		if _, err := fmt.Fprintf(w, "%s\n", log[start+1:]); err != nil {
			return err
		}
		log = log[:max(start, 0)]
	}
	return nil
}

func timestamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }
