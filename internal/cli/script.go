package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/controllers/preflight"
	"github.com/nodeobs/node-observability-operator/internal/kube"
	"github.com/nodeobs/node-observability-operator/internal/shell"
)

// agentsRestart is what a change to the list of scripts costs while the agent is on.
const agentsRestart = "restarts the agent on every node, and each loses the 15 minutes that it has recorded"

// isScriptPath tells a file from a script's name. Only a slash does, so that a file which happens
// to lie in the current directory never runs as root in place of the administrator's script.
func isScriptPath(typed string) bool {
	return strings.ContainsAny(typed, "/"+string(filepath.Separator))
}

// parseScripts reads the values of --script. The names include those of the files.
func parseScripts(values []string) (names []v1alpha2.ScriptName, files []kube.ScriptFile, _ error) {
	for _, typed := range distinct(trimmed(values)) {
		if !isScriptPath(typed) {
			name := v1alpha2.ScriptName(strings.ToLower(typed))
			if !name.Valid() {
				return nil, nil, fmt.Errorf("%q is not a script's name; write a file with a slash, as in ./mine.sh", typed)
			}
			names = append(names, name)
			continue
		}
		file, err := readScript(typed)
		if err != nil {
			return nil, nil, err
		}
		if i := slices.IndexFunc(files, func(other kube.ScriptFile) bool { return other.Name == file.Name }); i >= 0 {
			return nil, nil, fmt.Errorf("%s and %s would both be the script %s: rename one", files[i].Path, typed, file.Name)
		}
		names, files = append(names, file.Name), append(files, file)
	}
	return distinct(names), files, nil
}

func readScript(path string) (file kube.ScriptFile, _ error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return file, err
	case !info.Mode().IsRegular():
		return file, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > kube.MaxScriptSize:
		return file, fmt.Errorf("%s is over the limit of %d MiB, which is all that a ConfigMap holds", path, kube.MaxScriptSize>>20)
	}
	text, err := os.ReadFile(path)
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return kube.ScriptFile{Name: v1alpha2.ScriptNameOf(path), Path: path, Text: text}, err
}

// completeScripts offers the built-in scripts and the registered ones, and files once there is a dot or a slash to go by.
func (p *plugin) completeScripts(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	if isScriptPath(typed) || strings.HasPrefix(typed, ".") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	names := []string{string(v1alpha2.ScriptMetrics), string(v1alpha2.ScriptNetworkMetrics)}
	var config v1alpha2.NodeObservability
	if cluster, err := p.connect(ctx); err == nil && cluster.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, &config) == nil {
		for _, script := range config.Spec.Scripts {
			names = append(names, string(script.Name))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// registerScripts registers the files of --script, as --dry-run says, for a Run or Schedule that is about to be created.
func (o *runOptions) registerScripts(ctx context.Context, p *plugin, object client.Object, kind schema.GroupVersionKind) error {
	files := o.spec.scriptFiles
	// These are names that may have been meant as files.
	doubtful := slices.DeleteFunc(trimmed(o.spec.scripts), func(typed string) bool {
		info, err := os.Stat(typed)
		return isScriptPath(typed) || v1alpha2.ScriptName(strings.ToLower(typed)).BuiltIn() || err != nil || !info.Mode().IsRegular()
	})
	if o.dryRun == "client" {
		for _, file := range files {
			p.notef("A dry run does not register %s, so the script %s may not exist yet.", file.Path, file.Name)
		}
		return nil
	}
	if len(files)+len(doubtful) == 0 {
		return nil
	}
	cluster, err := p.connect(ctx)
	if err != nil {
		return err
	}
	registration, err := cluster.PlanRegistration(ctx, files)
	if len(files) == 0 && apierrors.IsForbidden(err) {
		return nil // The manager will say whether it knows the names.
	} else if err != nil {
		return fmt.Errorf("--script: %w", err)
	}
	for _, typed := range doubtful {
		if !registration.Has(v1alpha2.ScriptName(strings.ToLower(typed))) {
			return fmt.Errorf("no script is registered as %s. For the file of that name, write %s", typed, shell.Command("--script", "./"+typed))
		}
	}
	if len(registration.Changes) == 0 {
		return nil
	}
	if err := o.checkReplacements(p, registration); err != nil {
		return err
	}
	// Nothing is registered for an object that the API server or the manager would then refuse.
	trial := object.DeepCopyObject().(client.Object)
	if err := submit(ctx, p, trial, kind, client.DryRunAll); err != nil {
		return err
	}
	if problem := foreseeFailure(ctx, cluster, trial, registration.Settings()); problem != nil {
		return fmt.Errorf("nothing was created or registered, as the Run would fail with %s: %s", problem.Reason, p.hints.WithFlags(oneLine(problem.Message)))
	}
	// A user who may not register at all is told that, and not of a flag that would not help.
	unasked := registration.RestartsAgents() && !o.restartAgents
	switch err := cluster.Register(ctx, registration, o.dryRun != "" || unasked); {
	case apierrors.IsForbidden(err):
		return howToRegister(p, registration, err)
	case err != nil:
		return fmt.Errorf("registering the scripts: %w", err)
	case unasked:
		return fmt.Errorf("nothing was created: registering a script %s.\n"+
			"To keep a node's, first run diagnose on it. Then add --restart-agents", agentsRestart)
	}
	for _, change := range registration.Changes {
		if o.dryRun != "" {
			p.notef("Without --dry-run, this registers %s as the script %s.", change.Path, change.Name)
			continue
		}
		p.notef("Registered %s as the script %s, in the ConfigMap %s. Whoever may create Runs can now run it, as root on the nodes.",
			change.Path, change.Name, change.Entry().ConfigMap.Name)
		if change.Replaces != nil {
			p.notef("It replaces the script in the ConfigMap %s, which is kept.", change.Replaces.ConfigMap.Name)
		}
	}
	return nil
}

// foreseeFailure returns why the manager would fail a Run, or a Schedule's Runs, under these settings.
// A Schedule's nodes may come later, and a user who may not list nodes learns nothing of them.
func foreseeFailure(ctx context.Context, cluster *kube.Cluster, object client.Object, settings v1alpha2.NodeObservabilitySpec) *v1alpha2.Problem {
	if schedule, ok := object.(*v1alpha2.NodeObservabilitySchedule); ok {
		return preflight.Settings(schedule.NewRun(schedule.Name), settings, cluster.Namespace)
	}
	ctx, cancel := context.WithTimeout(ctx, nodeCheckTimeout)
	defer cancel()
	run := object.(*v1alpha2.NodeObservabilityRun)
	var nodes corev1.NodeList
	if cluster.List(ctx, &nodes) == nil {
		return preflight.SettingsAndNodes(run, settings, cluster.Namespace, nodes.Items)
	}
	return preflight.Settings(run, settings, cluster.Namespace)
}

func (o *runOptions) checkReplacements(p *plugin, registration *kube.Registration) error {
	for _, change := range registration.Changes {
		if change.Replaces == nil || o.replaceScript {
			continue
		}
		differs := "and its text is not that of"
		if change.Unread {
			differs = "and you may not read it to compare it with"
		}
		return fmt.Errorf("nothing was created: a script called %s is registered, in the ConfigMap %s/%s, %s %s.\n"+
			"To run that one, write --script %[1]s. To run yours, rename the file, or add --replace-script to replace it for everyone",
			change.Name, p.cluster.Namespace, change.Replaces.ConfigMap.Name, differs, change.Path)
	}
	return nil
}

// howToRegister returns an error with the commands for an administrator. They have none of this user's flags, such as --as.
func howToRegister(p *plugin, registration *kube.Registration, refusal error) error {
	body, isPatch, err := registration.Request()
	if err != nil {
		return err
	}
	var commands []string
	for _, change := range registration.Changes {
		at := change.Entry().ConfigMap
		commands = append(commands, shell.Command("kubectl", "-n", p.cluster.Namespace, "create", "configmap", string(at.Name), "--from-file="+at.Key+"="+change.Path))
	}
	if isPatch {
		commands = append(commands, shell.Command("kubectl", "patch", "nodeobservability", v1alpha2.ConfigName, "--type=json", "-p", string(body)))
	} else {
		commands = append(commands, shell.Command("echo", string(body))+" | kubectl create -f -")
	}
	var warning string
	if registration.RestartsAgents() {
		warning = "Registering it " + agentsRestart + ".\n"
	}
	return fmt.Errorf("nothing was created: a script runs as root on the nodes, and you may not register one (%w).\n%s"+
		"Have an administrator read it and run these commands, and then repeat yours:\n  %s", refusal, warning, strings.Join(commands, "\n  "))
}
