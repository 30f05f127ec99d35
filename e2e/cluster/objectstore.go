package cluster

import (
	"context"
	"net/netip"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	objectStoreEndpoint = "http://minio.minio.svc:9000"
	objectStoreImage    = "localhost/minio:dev"
)

// objectStoreAddress is the Service's. It is fixed so that the hub can forward
// a loopback port to it.
var objectStoreAddress = netip.MustParseAddrPort("10.96.0.9:9000")

// ObjectStore says how to reach the cluster's MinIO, which is the Deployment
// and Service "minio" in the namespace "minio".
type ObjectStore struct {
	// Endpoint is the URL for nodes and pods.
	Endpoint string
	// LoopbackEndpoint is the URL for the machine.
	LoopbackEndpoint string

	Bucket    string
	AccessKey string
	SecretKey string
}

// ObjectStore returns the cluster's MinIO.
func (c *Cluster) ObjectStore() ObjectStore { return c.state.ObjectStore }

// Client returns a client that uses the loopback endpoint.
func (s ObjectStore) Client() (*minio.Client, error) {
	return minio.New(strings.TrimPrefix(s.LoopbackEndpoint, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""),
	})
}

func (c *Cluster) startObjectStore(ctx context.Context) error {
	store := c.ObjectStore()
	if err := c.loadObjectStoreImage(ctx); err != nil {
		return err
	}
	manifest := c.paths.state("minio.yaml")
	err := renderTo(manifest, "minio.yaml", values{
		"Store": store, "Address": objectStoreAddress, "Image": objectStoreImage, "Node": stableNode,
	})
	if err != nil {
		return err
	}
	if err := c.apply(ctx, "--filename", manifest); err != nil {
		return err
	}
	if err := c.awaitRollout(ctx, "minio", "minio"); err != nil {
		return err
	}
	client, err := store.Client()
	if err != nil {
		return err
	}
	return await(ctx, "MinIO's bucket", func(ctx context.Context) error {
		if exists, err := client.BucketExists(ctx, store.Bucket); exists || err != nil {
			return err
		}
		return client.MakeBucket(ctx, store.Bucket, minio.MakeBucketOptions{})
	})
}

// loadObjectStoreImage spares the other nodes an image that is slow to load.
func (c *Cluster) loadObjectStoreImage(ctx context.Context) error {
	archive, _, err := c.buildImage(ctx, Image{
		Name: objectStoreImage, Programs: []string{c.state.Programs["minio"]}, Entrypoint: []string{"minio"},
	})
	if err != nil {
		return err
	}
	path := c.paths.state("minio.tar")
	if err := writeFile(path, archive); err != nil {
		return err
	}
	return c.Node(stableNode).importImage(ctx, objectStoreImage, path)
}
