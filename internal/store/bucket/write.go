package bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"path"

	"github.com/minio/minio-go/v7"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// maxSinglePut is Amazon's limit. Below it a file goes in one request, which needs
// no buffer, no right but PutObject, and leaves no parts behind when it is cut off.
const maxSinglePut = 5 << 30

// Opener opens a file by its name relative to a node's folder.
type Opener = func(name string) (artifact.Content, error)

// Upload makes one attempt to copy a node's folder. The manifest goes last, so a folder that has one is whole.
func (b *Bucket) Upload(ctx context.Context, nodeFolder string, m *artifact.Manifest, open Opener) error {
	err := EachFile(ctx, m.Files, func(ctx context.Context, listed artifact.File) error {
		return b.putFile(ctx, nodeFolder, listed.Path, &listed, open)
	})
	if err != nil {
		return err
	}
	return b.putFile(ctx, nodeFolder, artifact.ManifestFile, nil, open)
}

// putFile refuses a file that is not as it is listed, unless listed is nil.
func (b *Bucket) putFile(ctx context.Context, folder, name string, listed *artifact.File, open Opener) error {
	if err := artifact.CheckPath(folder + "/" + name); err != nil {
		return err
	}
	file, err := open(name)
	if err != nil {
		return &failure{action: "opening " + name, cause: err.Error()}
	}
	defer file.Close()
	content, err := measure(ctx, file)
	if err != nil {
		return &failure{action: "reading " + name, cause: err.Error(), is: ctx.Err()}
	}
	if listed != nil && (content.size != listed.Size || content.sha256 != listed.SHA256) {
		return &failure{action: "reading " + name, cause: fmt.Sprintf(
			"it has changed on the node: it has %d bytes and SHA-256 %.12s, and its manifest says %d and %.12s",
			content.size, content.sha256, listed.Size, listed.SHA256)}
	}
	return b.put(ctx, path.Join(folder, name), content)
}

// PutRecord writes a run's run.json.
func (b *Bucket) PutRecord(ctx context.Context, record *artifact.Record) error {
	name := record.Run.Folder() + "/" + artifact.RecordFile
	if err := artifact.CheckPath(name); err != nil {
		return err
	}
	// A large fleet's is tens of MiB, so it is encoded once to measure it and again to send it.
	sums := newDigests()
	if err := record.Encode(sums); err != nil {
		return err
	}
	send := func() error {
		body, sink := io.Pipe()
		defer body.Close()
		go func() { sink.CloseWithError(record.Encode(sink)) }()
		return b.put(ctx, name, sums.of(body))
	}
	// The client tries again only with a body that it can rewind.
	err := send()
	for try := 1; try < tries && Transient(err) && ctx.Err() == nil; try++ {
		err = send()
	}
	return err
}

// content is an object's bytes and the digests by which the store checks them.
type content struct {
	body        io.Reader
	size        int64
	md5, sha256 string
}

// digests measure what is written to them. Every store checks MD5, and not all check the signed SHA-256.
type digests struct {
	weak, strong hash.Hash
	size         int64
}

func newDigests() *digests { return &digests{weak: md5.New(), strong: sha256.New()} }

func (d *digests) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	d.weak.Write(p)
	return d.strong.Write(p)
}

// of returns the content whose body repeats what was written.
func (d *digests) of(body io.Reader) content {
	return content{body, d.size, base64.StdEncoding.EncodeToString(d.weak.Sum(nil)), hex.EncodeToString(d.strong.Sum(nil))}
}

func measure(ctx context.Context, source io.ReaderAt) (content, error) {
	const step = 4 << 20
	for sums := newDigests(); ctx.Err() == nil; {
		if n, err := io.Copy(sums, io.NewSectionReader(source, sums.size, step)); err != nil || n < step {
			return sums.of(io.NewSectionReader(source, 0, sums.size)), err
		}
	}
	return content{}, ctx.Err()
}

func (b *Bucket) putBytes(ctx context.Context, name string, data []byte) error {
	content, err := measure(ctx, bytes.NewReader(data))
	if err != nil {
		return b.explain("writing", name, err)
	}
	return b.put(ctx, name, content)
}

var contentTypes = map[string]string{".json": "application/json", ".txt": "text/plain", ".log": "text/plain"}

func (b *Bucket) put(ctx context.Context, name string, c content) (err error) {
	options := minio.PutObjectOptions{
		ContentType:          contentTypes[path.Ext(name)],
		ServerSideEncryption: b.encryption,
		// This turns off chunked signatures, which not every store reads.
		DisableContentSha256: true,
	}
	if c.size <= maxSinglePut {
		_, err = b.client.PutObject(ctx, b.destination.Bucket, b.key(name), c.body, c.size, c.md5, c.sha256, options)
	} else {
		options.SendContentMd5 = true
		_, err = b.client.Client.PutObject(ctx, b.destination.Bucket, b.key(name), c.body, c.size, options)
	}
	return b.explain("writing", name, err)
}

// remove succeeds on a key that does not exist, to which Amazon S3 answers 204 and Google Cloud Storage 404.
func (b *Bucket) remove(ctx context.Context, name string) error {
	err := b.explain("deleting", name, b.client.RemoveObject(ctx, b.destination.Bucket, b.key(name), minio.RemoveObjectOptions{}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
