package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/retrieve"
)

// queryFlags pick runs by their Schedule or Trigger, and their age.
type queryFlags struct {
	schedule, trigger string
	since             lookBack
}

func (f *queryFlags) addTo(cmd *cobra.Command, p *plugin) {
	cmd.Flags().StringVar(&f.schedule, "schedule", "", "only the runs of this Schedule")
	cmd.Flags().StringVar(&f.trigger, "trigger", "", "only the runs of this Trigger")
	cmd.Flags().Var(&f.since, "since", "only the runs created in the last 90m, 24h, 7d and so on")
	completeFlag(cmd, "schedule", p.namesOf(scheduleKind))
	completeFlag(cmd, "trigger", p.namesOf(triggerKind))
	cmd.MarkFlagsMutuallyExclusive("schedule", "trigger")
}

// parse joins the flags with arguments, which are an s3:// URL, a run, or both.
func (f queryFlags) parse(args []string, namespace string) (q retrieve.Query, err error) {
	q = retrieve.Query{Namespace: namespace, Schedule: bareName(f.schedule), Trigger: bareName(f.trigger), Since: time.Duration(f.since)}
	for _, arg := range args {
		switch arg = strings.TrimSpace(arg); {
		case strings.Contains(arg, "://") && q.At == nil:
			var run string
			if q.At, run, err = retrieve.ParseBucketURL(arg); err != nil {
				return q, err
			} else if run != "" {
				setRun(&q, run)
			}
		case q.Name != "" || strings.Contains(arg, "://"):
			return q, errors.New("name one run at a time, or pick several with --schedule, --trigger or --since")
		default:
			if setRun(&q, arg); artifact.CheckName(q.Name) != nil {
				return q, fmt.Errorf("%q is not the name of a run", arg)
			}
		}
	}
	return q, nil
}

// namedRun returns the Run that an argument names.
func namedRun(ctx context.Context, p *plugin, arg string) (*v1alpha2.NodeObservabilityRun, error) {
	q, err := queryFlags{}.parse([]string{arg}, *p.kubeFlags.Namespace)
	if err != nil {
		return nil, err
	}
	if q.Name == "" {
		return nil, fmt.Errorf("name a Run; %s shows them", p.hints.list())
	}
	cluster, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	q.Namespace = cmp.Or(q.Namespace, cluster.Namespace)
	runs, err := retrieve.Live(ctx, cluster, q)
	if err != nil {
		return nil, err
	}
	if len(runs) > 0 {
		return runs[0].Live, nil
	}
	if q.Folder == "" {
		if maker, found := makerNamed(ctx, p, q.Name); found {
			return nil, notARunError{fmt.Errorf("%s is a %s, and not a Run. For its Runs, and how to suspend it: %s", q.Name, maker.kind.title, maker.command(p.hints, "status"))}
		}
	}
	return nil, fmt.Errorf("there is no Run%s. If it was deleted, its files remain: %s", q, p.hints.forRun("get", q.Namespace, cmp.Or(q.Folder, q.Name)))
}

// notARunError says that a name is a Schedule's or a Trigger's.
type notARunError struct{ error }

// setRun takes a Run's name, or its folder with or without what comes before it.
func setRun(q *retrieve.Query, typed string) {
	q.Name = bareName(typed)
	if run, ok := artifact.ParseFolder("any/" + q.Name); ok {
		q.Name, q.Folder = run.Name, q.Name
		if parent := path.Base(path.Dir(strings.TrimRight(typed, "/"))); parent != "." && parent != "/" {
			q.Namespace = parent
		}
	}
}

// bareName drops the kind from what kubectl -o name prints, such as node/worker-1.
func bareName(typed string) string {
	typed = strings.TrimRight(strings.TrimSpace(typed), "/")
	return typed[strings.LastIndexByte(typed, '/')+1:]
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
