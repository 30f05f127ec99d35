package plan

import (
	"testing"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/internal/settings"
)

func TestWhichRunsTakeNodeCPUUnasked(t *testing.T) {
	type run = v1alpha2.NodeObservabilityRun
	for name, test := range map[string]struct {
		change func(*run, *settings.Settings)
		want   bool
	}{
		"a diagnosis":      {func(*run, *settings.Settings) {}, true},
		"a default Run":    {func(r *run, _ *settings.Settings) { r.Spec.Profiles = nil }, false},
		"a census alone":   {func(r *run, _ *settings.Settings) { r.Spec.Profiles = []v1alpha2.Profile{v1alpha2.ProfileCensus} }, false},
		"a Schedule's Run": {func(r *run, _ *settings.Settings) { r.Labels = map[string]string{v1alpha2.LabelSchedule: "nightly"} }, false},
		"by a relay":       {func(r *run, _ *settings.Settings) { r.Spec.Executor = v1alpha2.ExecutorRelay }, false},
		"sampling is off":  {func(_ *run, s *settings.Settings) { s.Sampling.Disabled = true }, false},
	} {
		r, config := &run{Spec: v1alpha2.RunSpec{Profiles: v1alpha2.DiagnosisProfiles()}}, settings.Settings{NodeObservabilitySpec: v1alpha2.DefaultSettings()}
		test.change(r, &config)
		if plan, problem := Resolve(r, config, "", "image"); problem != nil || plan.Collection.TakesNodeCPU() != test.want {
			t.Errorf("%s: the plan is %+v and the problem %+v, want NodeCPU: %t", name, plan, problem, test.want)
		}
	}
}
