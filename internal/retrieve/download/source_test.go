package download_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nodeobs/node-observability-operator/internal/retrieve/download"
)

// node answers with a true manifest for the file "heap", and then with stream.
type node struct {
	stream []byte
	closed bool
}

func (*node) Start(context.Context) error { return nil }
func (n *node) Close()                    { n.closed = true }

func (n *node) Read(_ context.Context, stdout io.Writer, args ...string) error {
	stream := n.stream
	if slices.Contains(args, "manifest.json") {
		stream = tarOf(file("manifest.json", fmt.Sprintf(`{"formatVersion":1,"files":[{"path":"heap","size":4,"sha256":"%x"}]}`, sha256.Sum256([]byte("true")))))
	}
	_, err := stdout.Write(stream)
	return err
}

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Name: name, Typeflag: tar.TypeReg, Size: int64(len(content))}, content}
}

func tarOf(entries ...entry) []byte {
	var stream bytes.Buffer
	archive := tar.NewWriter(&stream)
	for _, e := range entries {
		if err := archive.WriteHeader(&e.Header); err != nil {
			panic(err)
		}
		fmt.Fprint(archive, e.content)
	}
	archive.Close()
	return stream.Bytes()
}

func TestStreamsFromANode(t *testing.T) {
	const unasked = "not a file that was asked for"
	base := t.TempDir()
	for name, test := range map[string]struct {
		stream []byte
		says   string
		want   []string
	}{
		"true":          {tarOf(file("heap", "true")), "", []string{"heap", "manifest.json"}},
		"climbing":      {tarOf(file("../../../../../escaped", "true")), unasked, nil},
		"absolute":      {tarOf(file(base+"/escaped", "true")), unasked, nil},
		"extra":         {tarOf(file("heap", "true"), file(".bashrc", "true")), unasked, []string{"heap"}},
		"twice":         {tarOf(file("heap", "true"), file("heap", "lies")), unasked, []string{"heap"}},
		"symbolic link": {tarOf(entry{Header: tar.Header{Name: "heap", Typeflag: tar.TypeSymlink, Linkname: base}}), unasked, nil},
		"hard link":     {tarOf(entry{Header: tar.Header{Name: "heap", Typeflag: tar.TypeLink, Linkname: "../x"}}), unasked, nil},
		"oversized":     {tarOf(file("heap", strings.Repeat("true", 1<<18))), "longer than its 4 bytes", nil},
		"cut off":       {tarOf(file("heap", "true"))[:514], "unexpected EOF", nil},
		"empty":         {nil, "heap: file does not exist", nil},
		"not tar":       {bytes.Repeat([]byte("x"), 2048), "invalid tar header", nil},
	} {
		t.Run(name, func(t *testing.T) {
			defer os.RemoveAll(filepath.Join(base, "dir"))
			dir, err := download.OpenDir(filepath.Join(base, "dir"))
			if err != nil {
				t.Fatal(err)
			}
			defer dir.Close()
			n := &node{stream: test.stream}
			result := dir.Node(t.Context(), "ops/run", "a", download.FromNode(n))
			if result.Whole != (test.says == "") || !strings.Contains(fmt.Sprint(result.Problems), test.says) || !n.closed {
				t.Errorf("got %+v and closed %t, want the problem %q", result, n.closed, test.says)
			}
			var written []string
			err = fs.WalkDir(os.DirFS(base), ".", func(name string, e fs.DirEntry, err error) error {
				if err == nil && !e.IsDir() {
					written = append(written, strings.TrimPrefix(name, "dir/ops/run/nodes/a/"))
				}
				return err
			})
			if err != nil || !slices.Equal(written, test.want) {
				t.Errorf("wrote %q (%v), want %q", written, err, test.want)
			}
		})
	}
}
