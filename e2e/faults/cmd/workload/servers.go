package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"log"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sys/unix"
)

// trickleImage is a registry that has one image under every name, and sends its layer at 1 KiB a second.
func trickleImage(address string) error {
	layer := make([]byte, 16*mebibyte)
	_, _ = rand.Read(layer) // It never fails.
	base, err := empty.Image.ConfigFile()
	if err != nil {
		return err
	}
	base.OS, base.Architecture = "linux", runtime.GOARCH
	img, err := mutate.ConfigFile(empty.Image, base)
	if err != nil {
		return err
	}
	if img, err = mutate.AppendLayers(img, static.NewLayer(layer, types.DockerLayer)); err != nil {
		return err
	}
	manifest, err := img.RawManifest()
	if err != nil {
		return err
	}
	config, err := img.RawConfigFile()
	if err != nil {
		return err
	}
	configName, err := img.ConfigName()
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.HandleFunc("/v2/{$}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/v2/{owner}/{name}/manifests/{reference}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", string(types.DockerManifestSchema2))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(manifest))
	})
	mux.HandleFunc("/v2/{owner}/{name}/blobs/{digest}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("digest") == configName.String() {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(config))
			return
		}
		trickle(w, layer)
	})
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() { log.Fatal(http.Serve(listener, mux)) }()
	return nil
}

func trickle(w http.ResponseWriter, content []byte) {
	fmt.Println("sending")
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	for ; len(content) > 0; content = content[1024:] {
		if _, err := w.Write(content[:1024]); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		time.Sleep(time.Second)
	}
}

// mountDeadFUSE mounts a file system, answers the kernel's greeting, and reads no request after it.
// A caller whose request was never read can still be killed, and all are freed when this process ends.
func mountDeadFUSE(dir string) error {
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR, 0)
	if err != nil {
		return err
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", fd)
	if err := unix.Mount("s3fs", dir, "fuse.s3fs", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return err
	}
	request := make([]byte, mebibyte)
	if _, err := unix.Read(fd, request); err != nil {
		return err
	}
	// This is fuse_out_header and fuse_init_out, of the kernel's fuse.h.
	reply := struct {
		Length, Error uint32
		Request       uint64
		Major, Minor  uint32
		_             [56]byte
	}{Length: 80, Request: binary.NativeEndian.Uint64(request[8:]), Major: 7, Minor: 31}
	encoded, err := binary.Append(nil, binary.NativeEndian, reply)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, encoded)
	return err
}
