package bucket

import (
	"context"
	"crypto/rand"
	"io"
)

const (
	probeText  = "The Node Observability Operator wrote this to check its access. It is safe to delete.\n"
	writeProbe = ".nodeobs-check"
)

// ownProbe is this process's alone, so that clusters that share a prefix do not
// delete each other's, and a key that may not delete leaves one and not one a check.
var ownProbe = writeProbe + "-" + rand.Text()[:8]

// Check writes an object under the prefix, reads it back and deletes it.
func (b *Bucket) Check(ctx context.Context) error {
	if err := b.putBytes(ctx, ownProbe, []byte(probeText)); err != nil {
		return err
	}
	readErr := b.readProbe(ctx)
	for _, name := range []string{ownProbe, writeProbe} {
		if err := b.remove(ctx, name); err != nil && readErr == nil {
			return err
		}
	}
	return readErr
}

func (b *Bucket) readProbe(ctx context.Context) error {
	object, err := b.Get(ctx, ownProbe)
	if err != nil {
		return err
	}
	defer object.Close()
	text, err := io.ReadAll(io.LimitReader(object, int64(len(probeText))+1))
	if err == nil && string(text) != probeText {
		return &failure{action: "reading " + URL(b.destination, ownProbe), cause: "it is not what was written", remedy: "check that the endpoint is an S3 store"}
	}
	return err
}

// CheckWrite tries a key that may only write. It leaves an object that Check removes.
func (b *Bucket) CheckWrite(ctx context.Context) error {
	return b.putBytes(ctx, writeProbe, []byte(probeText))
}
