package bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// startedNote names an empty object in a node's folder, which no manifest lists.
func startedNote(nodeFolder, host string) string {
	return fmt.Sprintf("%s/.started-on-%.200s", nodeFolder, host)
}

// NoteStart tells the manager that a runner is at work on a host, in case the kubelet there has not.
func (b *Bucket) NoteStart(ctx context.Context, nodeFolder, host string) error {
	name := startedNote(nodeFolder, host)
	if err := artifact.CheckPath(name); err != nil {
		return err
	}
	return b.putBytes(ctx, name, nil)
}

// Started reports whether a runner on a host has noted its start.
func (b *Bucket) Started(ctx context.Context, nodeFolder, host string) (bool, error) {
	note, err := b.Get(ctx, startedNote(nodeFolder, host))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, note.Close()
}
