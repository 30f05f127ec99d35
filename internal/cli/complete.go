package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// completionTimeout keeps a shell from hanging on a cluster that is away.
const completionTimeout = 5 * time.Second

var (
	nodeKind     = schema.GroupVersionKind{Version: "v1", Kind: "Node"}
	runKind      = v1alpha2.GroupVersion.WithKind("NodeObservabilityRun")
	scheduleKind = v1alpha2.GroupVersion.WithKind("NodeObservabilitySchedule")
	triggerKind  = v1alpha2.GroupVersion.WithKind(v1alpha2.TriggerKind)
)

// namesOf completes the names of a kind's objects.
func (c *connection) namesOf(kind schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		for _, name := range c.names(ctx, kind) {
			if strings.HasPrefix(name, typed) && !slices.Contains(args, name) {
				names = append(names, name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// names returns none if a kind's objects cannot be listed.
func (c *connection) names(ctx context.Context, kind schema.GroupVersionKind) (names []string) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind)
	if cluster, err := c.connect(ctx); err == nil && cluster.List(ctx, &list, client.InNamespace(c.namespace())) == nil {
		for i := range list.Items {
			names = append(names, list.Items[i].Name)
		}
	}
	return names
}

func oneOf[T ~string](values ...T) cobra.CompletionFunc {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = strings.ToLower(string(value))
	}
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag's name is misspelled.
	}
}
