package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// serveCSI is a CSI driver that mounts nothing, and takes until the file .hang is gone to do so.
// dir is the kubelet's folder for registering plugins, which the kubelet knows as kubeletDir.
func serveCSI(name, dir, kubeletDir string) error {
	listener, err := net.Listen("unix", dir+"/csi.sock")
	if err != nil {
		return err
	}
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method, reply := path.Base(r.URL.Path), grpcMessage()
		fmt.Println(method)
		switch method {
		case "GetInfo":
			reply = grpcMessage("CSIPlugin", name, kubeletDir+"/csi.sock", "1.0.0")
		case "NodeGetInfo":
			reply = grpcMessage("node")
		case "NodePublishVolume":
			for _, err := os.Stat(dir + "/.hang"); err == nil; _, err = os.Stat(dir + "/.hang") {
				time.Sleep(200 * time.Millisecond)
			}
		}
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_, _ = w.Write(reply) // The kubelet may have given up.
	})}
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { log.Fatal(server.Serve(listener)) }()
	return nil
}

// grpcMessage frames a message whose fields, from number 1 on, are strings.
func grpcMessage(fields ...string) []byte {
	var message []byte
	for i, field := range fields {
		message = protowire.AppendString(protowire.AppendTag(message, protowire.Number(i+1), protowire.BytesType), field)
	}
	const uncompressed = 0
	return append(binary.BigEndian.AppendUint32([]byte{uncompressed}, uint32(len(message))), message...)
}
