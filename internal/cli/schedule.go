package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/cron"
)

func (o *runOptions) createSchedule(ctx context.Context, p *plugin, args []string) (err error) {
	schedule := &v1alpha2.NodeObservabilitySchedule{Spec: v1alpha2.ScheduleSpec{
		Schedule: oneLine(o.schedule), TimeZone: strings.TrimSpace(o.timeZone), KeepSample: o.keepSample,
	}}
	zone, err := cron.Zone(schedule.Spec.TimeZone)
	if err != nil {
		return fmt.Errorf("--time-zone: %w", err)
	}
	if _, err := cron.Parse(schedule.Spec.Schedule, zone, time.Now()); err != nil {
		return fmt.Errorf("--schedule: %w", err)
	}
	if schedule.Spec.RunTemplate.Spec, err = o.spec.spec(args); err != nil {
		return err
	}
	if schedule.Name = strings.TrimSpace(o.name); schedule.Name == "" {
		return errors.New("--schedule needs --name, by which list and get find its runs")
	}
	if err := o.checkNodes(ctx, p, schedule.Spec.RunTemplate.Spec.Nodes.Names); err != nil {
		return err
	}
	if err := o.registerScripts(ctx, p, schedule, scheduleKind); err != nil {
		return err
	}
	printed, err := create(ctx, p, schedule, scheduleKind, o.dryRun)
	if err != nil {
		return err
	}
	if o.keepSample && !schedule.Spec.KeepSample {
		p.fallShort("this cluster's CRDs are too old for --keep-sample, so each Run draws afresh. Upgrade them, and set spec.keepSample.")
	} else if !o.keepSample && o.spec.sample > 0 && o.dryRun == "" {
		p.progressf("Each Run draws other nodes. To tell what grows on a node, a Schedule needs --keep-sample.")
	}
	if printed && p.quiet {
		return nil
	}

	// @every counts from the time that the API server gave the Schedule.
	slot := cmp.Or(schedule.CreationTimestamp.Time, time.Now())
	slots, err := cron.Parse(schedule.Spec.Schedule, zone, slot)
	if err != nil {
		return err
	}
	out := p.out
	if printed {
		out = p.errOut
	} else {
		fmt.Fprintf(out, "Created the Schedule %s in %s.\n", schedule.Name, schedule.Namespace)
	}
	fmt.Fprintln(out, "Its next runs:")
	for range 3 {
		if slot = slots.Next(slot); slot.IsZero() {
			break
		}
		fmt.Fprintln(out, " ", slot.Format(slotLayout))
	}
	return nil
}

// runFromSchedule returns a Run with no name yet.
func runFromSchedule(ctx context.Context, p *plugin, name string) (*v1alpha2.NodeObservabilityRun, error) {
	cluster, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	var schedule v1alpha2.NodeObservabilitySchedule
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: p.namespace(), Name: name}, &schedule); err != nil {
		return nil, fmt.Errorf("--from-schedule, in the namespace %s: %w", p.namespace(), err)
	}
	if schedule.Spec.KeepSample && len(schedule.Status.SampledNodes) == 0 {
		p.notef("Warning: the Schedule has not drawn its sample yet, so this Run draws its own.")
	}
	return schedule.NewRun(""), nil
}
