package download

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/store/bucket"
)

// Origin says where a node's files came from.
type Origin string

// The origins.
const (
	Bucket Origin = "bucket"
	Node   Origin = "node"
	// Kubelet is for files that this machine collected itself, which have no Source.
	Kubelet Origin = "kubelet"
)

// Source is a place that may hold a node's folder. Nothing that it sends is trusted.
type Source interface {
	Origin() Origin
	// Close frees what the source holds for this node.
	Close()

	// fetch passes each of the named files to save, perhaps several at once, and goes on past one that fails.
	// A file that is missing counts as fs.ErrNotExist.
	fetch(ctx context.Context, folder string, names []string, save saveFunc) error
	// survey lists what there is of a folder that has no manifest, and says in which folder that is.
	survey(ctx context.Context, folder string) (files []artifact.File, in string, _ error)
	// prepare does what may take long and moves no data.
	prepare(ctx context.Context) error
}

type saveFunc func(name string, content io.Reader) error

// FromBucket reads from a bucket.
func FromBucket(b *bucket.Bucket) Source { return bucketSource{b} }

type bucketSource struct{ bucket *bucket.Bucket }

func (bucketSource) Origin() Origin                { return Bucket }
func (bucketSource) Close()                        {}
func (bucketSource) prepare(context.Context) error { return nil }

// survey finds the copies that a triggered run made early. What a cut upload left has no checksums to go by.
func (s bucketSource) survey(ctx context.Context, folder string) ([]artifact.File, string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stallTimeout, errStalled)
	defer cancel()
	files, err := s.bucket.Unfinished(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return files, artifact.UnfinishedFolder(folder), err
}

func (s bucketSource) fetch(ctx context.Context, folder string, names []string, save saveFunc) error {
	var mu sync.Mutex
	var failures []error
	stopped := bucket.EachFile(ctx, names, func(ctx context.Context, name string) error {
		body, err := s.bucket.Get(ctx, folder+"/"+name)
		if err == nil {
			err = save(name, body)
			body.Close()
		}
		if err == nil || bucket.Transient(err) || ctx.Err() != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		failures = append(failures, err)
		return nil
	})
	slices.SortFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(append(failures, stopped)...)
}

// Reader runs "runner read" on a node.
type Reader interface {
	// Start makes the reader ready, unless it is.
	Start(ctx context.Context) error
	Read(ctx context.Context, stdout io.Writer, args ...string) error
	Close()
}

// FromNode reads from a node's host directory.
func FromNode(reader Reader) Source { return nodeSource{reader} }

type nodeSource struct{ Reader }

const (
	// namesPerCommand keeps a command, which travels in a URL, short.
	namesPerCommand = 40
	maxListing      = 32 << 20
)

func (nodeSource) Origin() Origin                      { return Node }
func (s nodeSource) prepare(ctx context.Context) error { return s.Start(ctx) }

func (s nodeSource) survey(ctx context.Context, folder string) ([]artifact.File, string, error) {
	files, err := listing[artifact.File](ctx, s, "survey", "--", folder)
	return files, folder, err
}

// SharesOn lists what is in a node's host directory.
func SharesOn(ctx context.Context, reader Reader) ([]artifact.Share, error) {
	if err := reader.Start(ctx); err != nil {
		return nil, err
	}
	shares, err := listing[artifact.Share](ctx, reader, "shares")
	return slices.DeleteFunc(shares, func(share artifact.Share) bool {
		_, valid := artifact.ParseFolder(share.Run.Folder())
		return !valid || artifact.CheckName(share.Node) != nil
	}), err
}

func listing[T any](ctx context.Context, reader Reader, args ...string) (items []T, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*stallTimeout, errStalled)
	defer cancel()
	var text bytes.Buffer
	err := stream(ctx, reader, args, func(r io.Reader) error {
		if n, err := text.ReadFrom(io.LimitReader(r, maxListing)); err != nil || n < maxListing {
			return err
		}
		return fmt.Errorf("the node's list is over the limit of %s", humanize.IBytes(maxListing))
	})
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text.Bytes(), &items); err != nil {
		return nil, fmt.Errorf("the node's list is damaged: %w", err)
	}
	return items, nil
}

func (s nodeSource) fetch(ctx context.Context, folder string, names []string, save saveFunc) (failed error) {
	for batch := range slices.Chunk(names, namesPerCommand) {
		awaited := slices.Clone(batch)
		err := stream(ctx, s, append([]string{"files", "--", folder}, batch...), func(r io.Reader) error {
			for archive := tar.NewReader(r); ; {
				header, err := archive.Next()
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
				i := slices.Index(awaited, header.Name)
				if i < 0 || header.Typeflag != tar.TypeReg {
					return fmt.Errorf("the node sent %.100q, which is not a file that was asked for", header.Name)
				}
				awaited = slices.Delete(awaited, i, i+1)
				failed = errors.Join(failed, save(header.Name, archive))
			}
		})
		if err != nil {
			return errors.Join(failed, err)
		}
		for _, name := range awaited {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", name, fs.ErrNotExist))
		}
	}
	return failed
}

// stream gives a command's output to consume, and ends the command if that fails.
func stream(ctx context.Context, reader Reader, args []string, consume func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		w.CloseWithError(reader.Read(ctx, w, args...))
	}()
	err := consume(r)
	if err == nil {
		// The command's own error comes after the last of its output.
		_, err = io.Copy(io.Discard, io.LimitReader(r, 1<<20))
	}
	cancel()
	r.Close()
	<-ended
	return err
}
