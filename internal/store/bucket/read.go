package bucket

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// Get streams an object. One that is missing gives fs.ErrNotExist.
func (b *Bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := artifact.CheckPath(name); err != nil {
		return nil, err
	}
	body, _, _, err := b.client.GetObject(ctx, b.destination.Bucket, b.key(name), minio.GetObjectOptions{})
	if err != nil {
		return nil, b.explain("reading", name, err)
	}
	return object{body, b, name}, nil
}

// object explains the errors of a body.
type object struct {
	io.ReadCloser
	bucket *Bucket
	name   string
}

func (o object) Read(p []byte) (int, error) {
	n, err := o.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, o.bucket.explain("reading", o.name, err)
}

// Record reads a run's run.json.
func (b *Bucket) Record(ctx context.Context, runFolder string) (*artifact.Record, error) {
	return decoded(ctx, b, runFolder+"/"+artifact.RecordFile, artifact.ReadRecord)
}

// Manifest reads a node's manifest.
func (b *Bucket) Manifest(ctx context.Context, nodeFolder string) (*artifact.Manifest, error) {
	return decoded(ctx, b, nodeFolder+"/"+artifact.ManifestFile, artifact.ReadManifest)
}

func decoded[T any](ctx context.Context, b *Bucket, name string, decode func(io.Reader) (*T, error)) (*T, error) {
	body, err := b.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return decode(body)
}

// Namespaces lists the folders right under the prefix.
func (b *Bucket) Namespaces(ctx context.Context) ([]string, error) {
	return collect(b.folders(ctx, ""))
}

// Nodes lists the nodes that have a folder in a run's, whole or not.
func (b *Bucket) Nodes(ctx context.Context, runFolder string) ([]string, error) {
	return collect(b.folders(ctx, artifact.NodesFolder(runFolder)))
}

// Runs yields a namespace's runs, oldest first, as far as their folders' names tell.
func (b *Bucket) Runs(ctx context.Context, namespace string) iter.Seq2[artifact.Run, error] {
	return func(yield func(artifact.Run, error) bool) {
		for name, err := range b.folders(ctx, namespace) {
			if run, ok := artifact.ParseFolder(namespace + "/" + name); (ok || err != nil) && !yield(run, err) {
				return
			}
		}
	}
}

// folders yields the names of the folders right under one, but for unsafe names.
func (b *Bucket) folders(ctx context.Context, folder string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for entry, err := range b.list(ctx, folder, false) {
			name, isFolder := strings.CutSuffix(entry, "/")
			if (err != nil || isFolder && artifact.CheckName(name) == nil) && !yield(name, err) {
				return
			}
		}
	}
}

// list yields what is under a folder, relative to it, and ends at an error.
func (b *Bucket) list(ctx context.Context, folder string, recursive bool) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		// The last slash keeps prod-1 out of a listing of prod.
		prefix := strings.TrimPrefix(b.key(folder)+"/", "/")
		for info := range b.client.ListObjectsIter(ctx, b.destination.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: recursive}) {
			if info.Err != nil {
				yield("", b.explain("listing", folder, info.Err))
				return
			}
			if name, ok := strings.CutPrefix(info.Key, prefix); ok && !yield(name, nil) {
				return
			}
		}
		// minio-go ends a cancelled listing as if it were complete.
		if err := ctx.Err(); err != nil {
			yield("", b.explain("listing", folder, err))
		}
	}
}

func collect(names iter.Seq2[string, error]) (all []string, _ error) {
	for name, err := range names {
		if err != nil {
			return nil, err
		}
		all = append(all, name)
	}
	return all, nil
}
