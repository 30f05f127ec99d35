package kube

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
)

const (
	// MaxScriptSize is what a ConfigMap can hold.
	MaxScriptSize = 1 << 20
	// labelScript holds, on a ConfigMap that the plugin made, the name of its script.
	labelScript = v1alpha2.Group + "/script"
)

// ScriptFile is a script on the user's machine.
type ScriptFile struct {
	Name v1alpha2.ScriptName
	Path string
	Text []byte
}

// Entry is the file's line in the NodeObservability. Each text gets a ConfigMap of its own, as an agent
// sees an edited one only minutes later, and would run the old text until then.
func (f ScriptFile) Entry() v1alpha2.Script {
	sum := sha256.Sum256(f.Text)
	name := fmt.Sprintf("script-%s-%x", strings.NewReplacer(".", "-", "_", "-").Replace(string(f.Name)), sum[:8])
	return v1alpha2.Script{Name: f.Name, ConfigMap: v1alpha2.ConfigMapKey{Name: v1alpha2.ObjectName(name), Key: "script"}}
}

// Registration is what must change for Runs to find some files under their names.
type Registration struct {
	// Changes leave out the files that are registered as they are.
	Changes []ScriptChange
	// config is nil if the cluster has no NodeObservability.
	config *v1alpha2.NodeObservability
}

// ScriptChange adds or replaces one script.
type ScriptChange struct {
	ScriptFile
	// Replaces is the script that has the name now, if any.
	Replaces *v1alpha2.Script
	// Unread says that the user may not read that script, so it may have the same text.
	Unread bool
}

// PlanRegistration compares files with the scripts that are registered. It changes nothing.
func (c *Cluster) PlanRegistration(ctx context.Context, files []ScriptFile) (*Registration, error) {
	r := &Registration{config: &v1alpha2.NodeObservability{}}
	if err := c.Get(ctx, client.ObjectKey{Name: v1alpha2.ConfigName}, r.config); apierrors.IsNotFound(err) && !NotInstalled(err) {
		r.config = nil
	} else if err != nil {
		return nil, fmt.Errorf("reading which scripts are registered: %w", err)
	}
	for _, file := range files {
		change := ScriptChange{ScriptFile: file}
		if i := r.indexOf(file.Name); i >= 0 {
			current := r.config.Spec.Scripts[i]
			same, err := c.holds(ctx, current.ConfigMap, file.Text)
			change.Unread = apierrors.IsForbidden(err)
			isOwnEntry := current == file.Entry()
			switch {
			case same, isOwnEntry && change.Unread:
				continue
			case err != nil && !change.Unread && !apierrors.IsNotFound(err):
				return nil, fmt.Errorf("reading the script %s: %w", file.Name, err)
			case !isOwnEntry: // Its own entry lacks only the ConfigMap.
				change.Replaces = &current
			}
		}
		r.Changes = append(r.Changes, change)
	}
	return r, nil
}

// Has reports whether a script is registered under a name.
func (r *Registration) Has(name v1alpha2.ScriptName) bool { return r.indexOf(name) >= 0 }

// Settings returns the NodeObservability's as they will be after the changes.
func (r *Registration) Settings() v1alpha2.NodeObservabilitySpec {
	settings := v1alpha2.DefaultSettings()
	if r.config != nil {
		settings = *r.config.Spec.DeepCopy()
	}
	for _, change := range r.Changes {
		if i := r.indexOf(change.Name); i >= 0 {
			settings.Scripts[i] = change.Entry()
		} else {
			settings.Scripts = append(settings.Scripts, change.Entry())
		}
	}
	return settings
}

// RestartsAgents reports whether the changes would replace the agents, whose pods mount each script in the list.
func (r *Registration) RestartsAgents() bool {
	return r.config != nil && r.config.Spec.Agent.Enabled && !slices.Equal(r.config.Spec.Scripts, r.Settings().Scripts)
}

func (r *Registration) indexOf(name v1alpha2.ScriptName) int {
	if r.config == nil {
		return -1
	}
	return slices.IndexFunc(r.config.Spec.Scripts, func(s v1alpha2.Script) bool { return s.Name == name })
}

// Request returns the JSON that lists the scripts: a JSON patch of the NodeObservability or, if there is
// none, a new one. The patch fails rather than overwrite what someone has registered in the meantime.
func (r *Registration) Request() (body []byte, isPatch bool, err error) {
	if r.config == nil {
		body, err = json.Marshal(r.newConfig())
		return body, false, err
	}
	type operation struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value"`
	}
	const list = "/spec/scripts"
	var patch []operation
	if r.config.Spec.Scripts == nil {
		patch = []operation{{"test", list, []byte("null")}, {"add", list, []byte("[]")}}
	}
	for _, change := range r.Changes {
		entry, err := json.Marshal(change.Entry())
		if err != nil {
			return nil, false, err
		}
		i := r.indexOf(change.Name)
		if i < 0 {
			patch = append(patch, operation{"add", list + "/-", entry})
			continue
		}
		current, err := json.Marshal(r.config.Spec.Scripts[i])
		if err != nil {
			return nil, false, err
		}
		place := fmt.Sprintf("%s/%d", list, i)
		patch = append(patch, operation{"test", place, current}, operation{"replace", place, entry})
	}
	body, err = json.Marshal(patch)
	return body, true, err
}

func (r *Registration) newConfig() *v1alpha2.NodeObservability {
	config := &v1alpha2.NodeObservability{ObjectMeta: metav1.ObjectMeta{Name: v1alpha2.ConfigName}}
	config.SetGroupVersionKind(v1alpha2.GroupVersion.WithKind("NodeObservability"))
	for _, change := range r.Changes {
		config.Spec.Scripts = append(config.Spec.Scripts, change.Entry())
	}
	return config
}

// Register makes the changes. It first has the API server check them all, so that a user who has only
// some of the rights leaves nothing behind. With dryRun it stops there.
func (c *Cluster) Register(ctx context.Context, r *Registration, dryRun bool) error {
	if err := c.register(ctx, client.NewDryRunClient(c), r); err != nil || dryRun {
		return err
	}
	return c.register(ctx, c, r)
}

func (c *Cluster) register(ctx context.Context, writer client.Writer, r *Registration) error {
	for _, change := range r.Changes {
		at := change.Entry().ConfigMap
		configMap := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: string(at.Name), Labels: map[string]string{labelScript: string(change.Name)}},
			Immutable:  new(true),
		}
		if utf8.Valid(change.Text) {
			configMap.Data = map[string]string{at.Key: string(change.Text)}
		} else {
			configMap.BinaryData = map[string][]byte{at.Key: change.Text}
		}
		err := writer.Create(ctx, configMap)
		if apierrors.IsAlreadyExists(err) {
			var same bool
			if same, err = c.holds(ctx, at, change.Text); err == nil && !same {
				err = fmt.Errorf("the ConfigMap %s/%s holds another text than %s: delete it", c.Namespace, at.Name, change.Path)
			}
		}
		if err != nil {
			return err
		}
	}
	if r.config == nil {
		return writer.Create(ctx, r.newConfig())
	}
	patch, _, err := r.Request()
	if err != nil {
		return err
	}
	return writer.Patch(ctx, r.config.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))
}

// holds reports whether a ConfigMap has a text.
func (c *Cluster) holds(ctx context.Context, at v1alpha2.ConfigMapKey, text []byte) (bool, error) {
	var configMap corev1.ConfigMap
	if err := c.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: string(at.Name)}, &configMap); err != nil {
		return false, err
	}
	return configMap.Data[at.Key] == string(text) || bytes.Equal(configMap.BinaryData[at.Key], text), nil
}
