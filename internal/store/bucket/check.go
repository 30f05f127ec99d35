package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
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

// CheckRead lists a folder and opens the first object in it. If there is none, or it is archived, only the
// right to list has been shown: Amazon S3 can deny a missing object to a key that may read those that exist.
// The first object is of the oldest run, so an error does not show that newer ones cannot be read.
func (b *Bucket) CheckRead(ctx context.Context, folder string) (opened bool, _ error) {
	for name, err := range b.list(ctx, folder, true) {
		if err != nil {
			return false, err
		}
		if name = folder + "/" + name; artifact.CheckPath(name) != nil {
			continue
		}
		object, err := b.Get(ctx, name)
		switch {
		case errors.Is(err, fs.ErrNotExist): // It has just expired.
			continue
		case refusedWith(err, "InvalidObjectState"): // No key opens an object in Glacier.
			return false, nil
		case err != nil:
			return false, err
		}
		return true, object.Close()
	}
	return false, nil
}

// Change is something that a key for reading must not be able to do.
type Change string

// The changes that AllowedChanges tries.
const (
	Write  Change = "write"
	Delete Change = "delete"
)

// AllowedChanges tries to write an object under the prefix and to delete it, and returns what the
// store did not deny. Any other answer is an error, as it says nothing of the key. A key that
// may only write leaves an object that Check removes.
func (b *Bucket) AllowedChanges(ctx context.Context) (allowed []Change, _ error) {
	if b.viaGateway {
		return nil, ErrGatewayOnlyReads
	}
	for _, trial := range []struct {
		change Change
		try    func() error
	}{
		{Write, func() error { return b.CheckWrite(ctx) }},
		{Delete, func() error { return b.remove(ctx, writeProbe) }},
	} {
		if err := trial.try(); err == nil {
			allowed = append(allowed, trial.change)
		} else if !refusedWith(err, "AccessDenied") {
			return allowed, err
		}
	}
	return allowed, nil
}
