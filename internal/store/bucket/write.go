package bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/minio/minio-go/v7"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
)

// maxSinglePut is Amazon's limit. Below it a file goes in one request, which needs
// no buffer, no right but PutObject, and leaves no parts behind when it is cut off.
const maxSinglePut = 5 << 30

// Upload makes one attempt to copy a node's folder. open gets names relative to
// that folder. The manifest goes last, so a folder that has one is whole.
func (b *Bucket) Upload(ctx context.Context, nodeFolder string, m *artifact.Manifest, open func(name string) (*os.File, error)) error {
	upload := func(name string, listed *artifact.File) error {
		if err := artifact.CheckPath(nodeFolder + "/" + name); err != nil {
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
		return b.put(ctx, path.Join(nodeFolder, name), content)
	}
	for _, listed := range m.Files {
		if err := upload(listed.Path, &listed); err != nil {
			return err
		}
	}
	return upload(artifact.ManifestFile, nil)
}

// PutRecord writes a run's run.json.
func (b *Bucket) PutRecord(ctx context.Context, record *artifact.Record) error {
	name := record.Run.Folder() + "/" + artifact.RecordFile
	if err := artifact.CheckPath(name); err != nil {
		return err
	}
	// A buffer that grew by doubling would take up to four times a large record's size.
	var size byteCount
	if err := record.Encode(&size); err != nil {
		return err
	}
	data := bytes.NewBuffer(make([]byte, 0, size))
	if err := record.Encode(data); err != nil {
		return err
	}
	return b.putBytes(ctx, name, data.Bytes())
}

// byteCount is a writer that keeps only how much it was given.
type byteCount int

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// content is an object's bytes and the digests by which the store checks them.
type content struct {
	source      io.ReaderAt
	size        int64
	md5, sha256 string
}

func measure(ctx context.Context, source io.ReaderAt) (content, error) {
	const step = 4 << 20
	// Every store checks MD5, and not all check the signed SHA-256.
	weak, strong := md5.New(), sha256.New()
	for size := int64(0); ctx.Err() == nil; size += step {
		n, err := io.Copy(io.MultiWriter(weak, strong), io.NewSectionReader(source, size, step))
		if err != nil || n < step {
			return content{source, size + n, base64.StdEncoding.EncodeToString(weak.Sum(nil)), hex.EncodeToString(strong.Sum(nil))}, err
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
	body := io.NewSectionReader(c.source, 0, c.size)
	options := minio.PutObjectOptions{
		ContentType:          contentTypes[path.Ext(name)],
		ServerSideEncryption: b.encryption,
		// This turns off chunked signatures, which not every store reads.
		DisableContentSha256: true,
	}
	if c.size <= maxSinglePut {
		_, err = b.client.PutObject(ctx, b.destination.Bucket, b.key(name), body, c.size, c.md5, c.sha256, options)
	} else {
		options.SendContentMd5 = true
		_, err = b.client.Client.PutObject(ctx, b.destination.Bucket, b.key(name), body, c.size, options)
	}
	return b.explain("writing", name, err)
}

func (b *Bucket) remove(ctx context.Context, name string) error {
	return b.explain("deleting", name, b.client.RemoveObject(ctx, b.destination.Bucket, b.key(name), minio.RemoveObjectOptions{}))
}
