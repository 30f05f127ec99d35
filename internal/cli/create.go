package cli

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

// create submits an object as --dry-run says, and prints it for a dry run or -o.
func create(ctx context.Context, p *plugin, object client.Object, kind schema.GroupVersionKind, mode dryRun) (printed bool, err error) {
	switch mode {
	case "client":
		object.SetNamespace(cmp.Or(object.GetNamespace(), *p.kubeFlags.Namespace, p.operatorNamespace, v1alpha2.DefaultNamespace))
	case "server":
		err = submit(ctx, p, object, kind, client.DryRunAll)
	default:
		err = submit(ctx, p, object, kind)
	}
	if err != nil || mode == "" && p.format == "" {
		return false, err
	}
	return true, p.encode(presentable(object, kind))
}

func submit(ctx context.Context, p *plugin, object client.Object, kind schema.GroupVersionKind, options ...client.CreateOption) error {
	cluster, err := p.connect(ctx)
	if err != nil {
		return err
	}
	object.SetNamespace(p.namespace())
	switch err := cluster.Create(ctx, object, options...); {
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("%w: choose another --name", err)
	case err != nil:
		return fmt.Errorf("creating the %s in the namespace %s: %w", kind.Kind, p.namespace(), err)
	}
	return nil
}

// presentable readies an object for printing, as kubectl does.
func presentable(object client.Object, kind schema.GroupVersionKind) client.Object {
	object.GetObjectKind().SetGroupVersionKind(kind)
	object.SetManagedFields(nil)
	return object
}
