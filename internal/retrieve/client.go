// Package retrieve finds runs, and brings their files from a bucket or from the nodes.
//
//	client := retrieve.NewClient(retrieve.Config{Connect: connect, Observer: observer, Hints: hints})
//	defer client.Close()
//	runs, err := client.Find(ctx, retrieve.Query{Name: "worker-1-x7k2p"}, retrieve.Scope{})
//	result, err := client.Fetch(ctx, dir, runs[0], retrieve.Scope{})
//
// It prints nothing. What happens on the way goes to an Observer, and the rest is returned.
package retrieve

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/kube"
)

// parallelNodes is how many nodes are read at a time, and so the most reader pods.
const parallelNodes = 8

// Config is what a Client needs from its caller.
type Config struct {
	// Connect returns the same connection at each call. It is called only when the cluster
	// is needed, so a bucket can be read by its URL with no cluster.
	Connect  func(context.Context) (*kube.Cluster, error)
	Store    StoreOptions
	Observer Observer
	Hints    Hints
}

// Observer is told what happens during a search or a download. Note and NodeDone
// are called from several goroutines at once.
type Observer interface {
	// Note gets a warning, or a remark, that does not change the result.
	Note(line string)
	// Progress gets a line that only says what is being waited for.
	Progress(line string)
	// Incomplete gets the reason why a search may have missed some runs.
	Incomplete(reason string)
	// NodeDone gets each node's result as soon as it is known.
	NodeDone(node *NodeResult)
}

// Hints spells the commands in a result's messages, so that they work for this user as they are.
type Hints interface {
	// GetFromNodes returns the command that fetches a run from one node, or from all if node is empty.
	GetFromNodes(run artifact.Run, node string) string
	// WithFlags adapts the commands in a message that the manager or a runner wrote.
	WithFlags(message string) string
}

// Client finds and fetches runs. It keeps the buckets that it opens until Close, and
// takes one call at a time.
type Client struct {
	config Config
	stores *stores
}

// NewClient contacts nothing.
func NewClient(config Config) *Client {
	return &Client{config: config, stores: &stores{connect: config.Connect, options: config.Store, opened: map[storeKey]*store{}}}
}

// Close releases the buckets and their port-forwards.
func (c *Client) Close() { c.stores.close() }

func (c *Client) notef(format string, args ...any) {
	c.config.Observer.Note(fmt.Sprintf(format, args...))
}

func (c *Client) warn(err error) { c.notef("Warning: %v", err) }

// inParallel calls work for each of n nodes.
func inParallel(n int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(parallelNodes)
	for i := range n {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait() // No call fails.
}
