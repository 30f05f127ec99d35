package buckettest

import (
	"context"
	"encoding/base64"
	"net"
	"os/exec"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/testtools"
)

// KMSKeyID is the one key that MinIO has for SSE-KMS.
const KMSKeyID = "test-key"

func minioCommand(s *Server) *exec.Cmd {
	program, err := testtools.MinIO(context.Background())
	s.check(err)
	cmd := exec.Command(program, "server", "--quiet", "--address", s.Address, "--certs-dir", s.dir, "data")
	cmd.Env = []string{
		"MINIO_ROOT_USER=" + s.AccessKey, "MINIO_ROOT_PASSWORD=" + s.SecretKey,
		"MINIO_KMS_SECRET_KEY=" + KMSKeyID + ":" + base64.StdEncoding.EncodeToString(make([]byte, 32)),
		"MINIO_BROWSER=off", "MINIO_UPDATE=off",
		// This lets it use a folder on the root disk, and keeps it from reserving memory.
		"MINIO_CI_CD=on",
	}
	return cmd
}

func seaweedFSCommand(s *Server) *exec.Cmd {
	program, err := testtools.SeaweedFS(context.Background())
	s.check(err)
	_, port, _ := net.SplitHostPort(s.Address)
	cmd := exec.Command(program, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.port="+port,
		"-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=512", "-volume.max=64", "-volume.minFreeSpace=0")
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		cmd.Args = append(cmd.Args, "-"+flag+"="+s.freePort())
	}
	cmd.Env = []string{"AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey}
	return cmd
}
