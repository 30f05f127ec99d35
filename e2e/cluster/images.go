package cluster

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/nodeobs/node-observability-operator/e2e/cluster/internal/image"
)

// Image describes an image made of busybox or Debian packages, and programs of this machine.
type Image struct {
	// Name includes a host and a tag, as in localhost/example:dev.
	Name string
	// Packages of the machine's apt sources take the place of busybox.
	Packages []string
	// Programs are statically linked files, to be put in /usr/local/bin.
	Programs   []string
	Entrypoint []string
	// User is UID:GID. The default is root.
	User string
}

// BusyboxImage is on every node, for pods that need only a shell.
const BusyboxImage = "localhost/busybox:dev"

var pauseImage = Image{
	Name:       "localhost/pause:dev",
	Entrypoint: []string{"/bin/sh", "-c", "trap 'exit 0' INT TERM; sleep inf & wait"},
	User:       "65535:65535",
}

// imagePolicy is where CRI-O and skopeo look for which images to trust.
const imagePolicy = "/etc/containers/policy.json"

// LoadImage builds an image and loads it on every node, now and when one is
// added. It returns the image's ID, which changes only with its contents.
func (c *Cluster) LoadImage(ctx context.Context, img Image) (id string, err error) {
	archive, id, err := c.buildImage(ctx, img)
	if err != nil {
		return "", err
	}
	return id, c.distribute(ctx, img.Name, archive)
}

func (c *Cluster) buildImage(ctx context.Context, img Image) (archive []byte, id string, err error) {
	spec := image.Spec{
		Name:       img.Name,
		Programs:   map[string]string{},
		Links:      map[string]string{},
		Entrypoint: img.Entrypoint,
		User:       img.User,
	}
	if len(img.Packages) > 0 {
		err = addPackages(ctx, &spec, c.paths.cache(), img.Packages)
	} else {
		err = addBusybox(ctx, &spec, c.state.Programs["busybox"])
	}
	if err != nil {
		return nil, "", fmt.Errorf("building %s: %w", img.Name, err)
	}
	for _, program := range img.Programs {
		spec.Programs["/usr/local/bin/"+filepath.Base(program)] = program
	}
	var buffer bytes.Buffer
	if id, err = spec.Write(&buffer); err != nil {
		return nil, "", fmt.Errorf("building %s: %w", img.Name, err)
	}
	return buffer.Bytes(), id, nil
}

// LoadArchive is [Cluster.LoadImage] for a file that "docker save" wrote.
func (c *Cluster) LoadArchive(ctx context.Context, path string) error {
	name, err := image.NameIn(path)
	if err != nil {
		return err
	}
	archive, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return c.distribute(ctx, name, archive)
}

const archiveSuffix = ".tar"

func (c *Cluster) archive(name string) string {
	return filepath.Join(c.paths.images(), url.QueryEscape(name)+archiveSuffix)
}

func (c *Cluster) distribute(ctx context.Context, name string, archive []byte) error {
	if err := writeFile(c.archive(name), archive); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range c.Members() {
		group.Go(func() error { return n.importImage(ctx, name, c.archive(name)) })
	}
	return group.Wait()
}

func (c *Cluster) importAll(ctx context.Context, n Member) error {
	files, err := os.ReadDir(c.paths.images())
	if err != nil {
		return err
	}
	for _, file := range files {
		escaped, isArchive := strings.CutSuffix(file.Name(), archiveSuffix)
		if !isArchive {
			continue
		}
		name, err := url.QueryUnescape(escaped)
		if err != nil {
			return err
		}
		if err := n.importImage(ctx, name, c.archive(name)); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) importImage(ctx context.Context, name, archive string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	paths := n.runtimePaths()
	cmd := n.Command(ctx, "ctr", "--address", paths.Socket, "--namespace", "k8s.io", "images", "import", archive)
	if n.spec.Runtime == CRIO {
		cmd = n.Command(ctx, "skopeo", "--policy", imagePolicy, "copy", "--quiet", "docker-archive:"+archive,
			fmt.Sprintf("containers-storage:[overlay@%s+%s]%s", paths.Data, paths.State, name))
	}
	cmd.Env = []string{"HOME=/root"} // The caller's settings are for the machine's runtime.
	if err := run(cmd); err != nil {
		return fmt.Errorf("loading %s on %s: %w", name, n.Name(), err)
	}
	return nil
}

func addBusybox(ctx context.Context, spec *image.Spec, busybox string) error {
	applets, err := busyboxApplets(ctx, busybox)
	spec.Programs["/bin/busybox"], spec.Links["/usr/bin"] = busybox, "../bin"
	for _, applet := range applets {
		spec.Links["/bin/"+applet] = "busybox"
	}
	return err
}

func busyboxApplets(ctx context.Context, busybox string) ([]string, error) {
	list, err := exec.CommandContext(ctx, busybox, "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("listing busybox's applets: %w", err)
	}
	return slices.DeleteFunc(strings.Fields(string(list)), func(name string) bool { return name == "busybox" }), nil
}
