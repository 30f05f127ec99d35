package retrieve

import (
	"errors"
	"path"
	"strings"
	"time"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
	"github.com/nodeobs/node-observability-operator/internal/words"
)

// Query picks runs, wherever they are kept. All that is set must hold.
type Query struct {
	// At is nil where the cluster says which bucket it is.
	At *BucketURL
	// Namespace is empty for all.
	Namespace string
	Name      string
	// Folder is the last part of a run's folder, which tells runs of one name apart.
	Folder   string
	Schedule string
	Trigger  string
	// Since leaves out the runs that were created longer ago.
	Since time.Duration
}

// Scope says which of a run's files to get, and from where.
type Scope struct {
	// Nodes is empty for all.
	Nodes []string
	// FromNodes reads the nodes and not the bucket.
	FromNodes bool

	// patience, if set, is how long each node's files may take to arrive.
	patience func(node string) time.Duration
	// readers are the reader pods that were started ahead, by the node whose files they are for.
	readers map[string]*readerAhead
}

// fitsFolder applies all that a folder's name can answer, which leaves the Schedule and the Trigger.
func (q Query) fitsFolder(run artifact.Run) bool {
	return (q.Namespace == "" || run.Namespace == q.Namespace) &&
		(q.Name == "" || run.Name == q.Name) &&
		(q.Folder == "" || path.Base(run.Folder()) == q.Folder) &&
		(q.Since == 0 || time.Since(run.Created) <= q.Since)
}

// Fits reports whether the query picks a run.
func (q Query) Fits(run artifact.Run) bool {
	return q.fitsFolder(run) && (q.Schedule == "" || run.Schedule == q.Schedule) && (q.Trigger == "" || run.Trigger.Name == q.Trigger)
}

// String returns words to put after "no run", such as " named x in the namespace y".
func (q Query) String() string {
	var since string
	if q.Since != 0 {
		since = words.Duration(q.Since)
	}
	var text strings.Builder
	for _, part := range [][2]string{
		{" named ", q.Name}, {" with the folder ", q.Folder}, {" of the Schedule ", q.Schedule}, {" of the Trigger ", q.Trigger},
		{" from the last ", since}, {" in the namespace ", q.Namespace},
	} {
		if part[1] != "" {
			text.WriteString(part[0] + part[1])
		}
	}
	return text.String()
}

// BucketURL is a prefix in a bucket.
type BucketURL struct{ Bucket, Prefix string }

// ParseBucketURL also returns the run's folder, if the URL goes as far as one.
func ParseBucketURL(typed string) (_ *BucketURL, folder string, _ error) {
	scheme, rest, _ := strings.Cut(typed, "://")
	parts := strings.Split(protocol.CleanPrefix(rest), "/")
	if !strings.EqualFold(scheme, "s3") || parts[0] == "" {
		return nil, "", errors.New("write a bucket as s3://BUCKET/PREFIX, and give the store's address with --endpoint")
	}
	for i := 1; i+1 < len(parts); i++ {
		if _, ok := artifact.ParseFolder(parts[i] + "/" + parts[i+1]); ok {
			parts, folder = parts[:i], parts[i]+"/"+parts[i+1]
		}
	}
	return &BucketURL{Bucket: parts[0], Prefix: strings.Join(parts[1:], "/")}, folder, nil
}
