package cli

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/protocol"
)

// query picks runs, wherever they are kept. All that is set must hold.
type query struct {
	// at is nil where the cluster says which bucket it is.
	at *bucketURL
	// namespace is empty for all.
	namespace string
	name      string
	// folder is the last part of a run's folder, which tells runs of one name apart.
	folder   string
	schedule string
	since    lookBack
}

func (p *plugin) addQueryFlags(cmd *cobra.Command, q *query) {
	cmd.Flags().StringVar(&q.schedule, "schedule", "", "only the runs of this Schedule")
	cmd.Flags().Var(&q.since, "since", "only the runs created in the last 90m, 24h, 7d and so on")
	completeFlag(cmd, "schedule", p.namesOf(scheduleKind))
}

// read takes an s3:// URL, a run, or both.
func (q *query) read(args []string, namespace string) (err error) {
	q.namespace, q.schedule = namespace, bareName(q.schedule)
	for _, arg := range args {
		switch arg = strings.TrimSpace(arg); {
		case strings.Contains(arg, "://") && q.at == nil:
			var run string
			if q.at, run, err = parseBucketURL(arg); err != nil {
				return err
			} else if run != "" {
				q.setRun(run)
			}
		case q.name != "" || strings.Contains(arg, "://"):
			return errors.New("name one run at a time, or pick several with --schedule or --since")
		default:
			if q.setRun(arg); artifact.CheckName(q.name) != nil {
				return fmt.Errorf("%q is not the name of a run", arg)
			}
		}
	}
	return nil
}

// setRun takes a Run's name, or its folder with or without what comes before it.
func (q *query) setRun(typed string) {
	q.name = bareName(typed)
	if run, ok := artifact.ParseFolder("any/" + q.name); ok {
		q.name, q.folder = run.Name, q.name
		if parent := path.Base(path.Dir(strings.TrimRight(typed, "/"))); parent != "." && parent != "/" {
			q.namespace = parent
		}
	}
}

// bareName drops the kind from what kubectl -o name prints, such as node/worker-1.
func bareName(typed string) string {
	typed = strings.TrimRight(strings.TrimSpace(typed), "/")
	return typed[strings.LastIndexByte(typed, '/')+1:]
}

// fitsFolder applies all that a folder's name can answer, which leaves the schedule.
func (q *query) fitsFolder(run artifact.Run) bool {
	return (q.namespace == "" || run.Namespace == q.namespace) &&
		(q.name == "" || run.Name == q.name) &&
		(q.folder == "" || path.Base(run.Folder()) == q.folder) &&
		(q.since == 0 || time.Since(run.Created) <= time.Duration(q.since))
}

func (q *query) fits(run artifact.Run) bool {
	return q.fitsFolder(run) && (q.schedule == "" || run.Schedule == q.schedule)
}

// String continues "no run".
func (q *query) String() string {
	var text strings.Builder
	for _, part := range [][2]string{
		{" named ", q.name}, {" with the folder ", q.folder}, {" of the Schedule ", q.schedule},
		{" from the last ", q.since.String()}, {" in the namespace ", q.namespace},
	} {
		if part[1] != "" {
			text.WriteString(part[0] + part[1])
		}
	}
	return text.String()
}

// bucketURL is a prefix in a bucket.
type bucketURL struct{ bucket, prefix string }

// parseBucketURL also returns the run's folder, if the URL goes as far as one.
func parseBucketURL(typed string) (_ *bucketURL, folder string, _ error) {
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
	return &bucketURL{bucket: parts[0], prefix: strings.Join(parts[1:], "/")}, folder, nil
}

// lookBack is a duration that may also be in days.
type lookBack time.Duration

func (*lookBack) Type() string { return "duration" }

func (l *lookBack) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (l *lookBack) Set(typed string) error {
	typed = strings.ToLower(strings.TrimSpace(typed))
	if number, ok := strings.CutSuffix(typed, "d"); ok {
		if days, err := strconv.ParseFloat(number, 64); err == nil {
			typed = fmt.Sprintf("%fh", days*24)
		}
	}
	d, err := time.ParseDuration(typed)
	if err != nil || d <= 0 {
		return errors.New("write a time with its unit, such as 90m, 24h or 7d")
	}
	*l = lookBack(d)
	return nil
}
