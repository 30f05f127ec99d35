package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/nodeobs/node-observability-operator/api/v1alpha2"
	"github.com/nodeobs/node-observability-operator/internal/artifact"
	"github.com/nodeobs/node-observability-operator/internal/artifact/census"
	"github.com/nodeobs/node-observability-operator/internal/artifact/history"
	"github.com/nodeobs/node-observability-operator/internal/redact/internal/scrub"
)

// jsonFiles decodes each kind of file that is cleaned field by field. A manifest is not among them, as it is written anew.
var jsonFiles = map[*artifact.Kind]func(content []byte) (any, error){
	artifact.Facts: func(content []byte) (any, error) {
		facts, err := artifact.ReadFacts(bytes.NewReader(content))
		return &facts, err
	},
	artifact.History:           func(content []byte) (any, error) { return history.Read(content) },
	artifact.CensusPods:        censusFile[census.Pods],
	artifact.CensusProcesses:   censusFile[census.Processes],
	artifact.CensusTables:      censusFile[census.Tables],
	artifact.CensusFileSystems: censusFile[census.FileSystems],
	artifact.CensusLogs:        censusFile[census.Logs],
	artifact.CensusWorkloads:   censusFile[census.Workloads],
	artifact.CensusCluster:     censusFile[census.Cluster],
}

func censusFile[T any, File interface {
	*T
	census.File
}](content []byte) (any, error) {
	file := File(new(T))
	return file, census.Read(content, file)
}

func cleanJSON(s *scrub.Scrubber, kind *artifact.Kind, content []byte) ([]byte, error) {
	decode := jsonFiles[kind]
	if decode == nil {
		return nil, fmt.Errorf("this version cannot clean the fields of a %s", kind.Name)
	}
	file, err := decode(content)
	if err != nil {
		return nil, err
	}
	rewriteFields(s, file)
	cleaned, err := json.Marshal(file)
	return append(cleaned, '\n'), err
}

// treatment rewrites one text.
type treatment func(s *scrub.Scrubber, text string) string

func nameOf(class scrub.Class) treatment {
	return func(s *scrub.Scrubber, text string) string { return s.Name(class, text) }
}

// fieldsByTreatment has each field that holds text: a string, a list of them, or a map's keys and values.
// The text of a field that is not here is removed, and a test fails until it is added.
var fieldsByTreatment = []struct {
	treatment treatment
	fields    string
}{
	{keep, `artifact.Manifest.Outcome artifact.Record.Outcome artifact.NodeRecord.Outcome artifact.Request.Targets artifact.Request.Profiles
		artifact.Trigger.Source artifact.Destination.Addressing artifact.Destination.Encryption artifact.Problem.Reason
		artifact.Setup.Platform artifact.Setup.Change artifact.HostFacts.Pressure artifact.File.SHA256
		census.Process.State census.Process.Role census.Process.WaitsIn census.Command.CNI census.Table.Name census.Table.Setting
		census.Workload.Phase census.Probe.Purpose census.Probe.Type
		v1alpha2.NodeCondition.Status v1alpha2.RunSpec.Targets v1alpha2.RunSpec.Profiles v1alpha2.RunSpec.Executor v1alpha2.NodeObservabilityRef.Type
		v1.LabelSelectorRequirement.Operator`},
	{nameOf(scrub.Node), `artifact.Manifest.Node artifact.Trigger.Node artifact.Relay.Host artifact.NodeRecord.Name artifact.NodeRecord.StoredOn
		v1alpha2.NodeSelection.Names`},
	{nameOf(scrub.Namespace), `artifact.Run.Namespace census.Pod.Namespace census.Workload.Namespace history.Pod.Namespace v1alpha2.NodeEvent.Namespace`},
	{nameOf(scrub.Pod), `census.Pod.Name census.Workload.Name history.Pod.Name v1alpha2.NodeEvent.Pod`},
	{owner, `census.Workload.Owner`},
	{nameOf(scrub.Container), `census.Container.Name census.Pod.LogBytes census.WorkloadContainer.Name`},
	{nameOf(scrub.Image), `census.WorkloadContainer.Image`},
	{nameOf(scrub.Run), `artifact.Run.Name artifact.Run.Schedule artifact.Trigger.Name`},
	{nameOf(scrub.Other), `artifact.Destination.Bucket artifact.Destination.Prefix artifact.Destination.Region artifact.Destination.KMSKeyID`},
	{nameOf(scrub.ID), `artifact.Manifest.ClusterID artifact.Record.ClusterID artifact.Run.UID history.Pod.UID
		census.Holder.PodUID census.FileSystem.PodUID census.Pod.UID census.Container.ID census.Process.PodUID census.Process.ContainerID
		census.Command.ForPodUID census.Peer.PodUID census.PodStats.UID census.Workload.UID`},
	{nameOf(scrub.Program), `artifact.Problem.Daemon artifact.HostFacts.Daemons artifact.Process.Command history.Daemon.Name
		census.Logs.Daemons census.Group.Daemons census.Daemon.Name census.Process.Name census.Peer.Name`},
	{(*scrub.Scrubber).Executable, `census.Command.Program`},
	{(*scrub.Scrubber).Version, `artifact.Versions.Runner artifact.Versions.Kubelet artifact.Versions.Runtime artifact.Versions.Kernel`},
	{scriptName, `artifact.Request.Scripts v1alpha2.RunSpec.Scripts`},
	{lostItem, `artifact.Problem.Items`},
	{(*scrub.Scrubber).Strict, `artifact.Destination.Endpoint artifact.Setup.File artifact.Setup.Unit artifact.File.Path
		census.Holder.Path census.Holder.Address census.FileSystem.Path census.FileSystem.Type census.FileSystem.Source census.FileSystem.Holds
		census.Device.Name census.Device.Volume census.Log.Source census.Group.Path census.Process.Cgroup census.LockWait.Path census.Command.Args
		census.Peer.Address census.Workload.IPs census.Workload.HostPaths
		v1alpha2.ClusterFacts.Roles v1alpha2.NodeObservabilityRef.Name
		v1.LabelSelector.MatchLabels v1.LabelSelectorRequirement.Key v1.LabelSelectorRequirement.Values`},
	{(*scrub.Scrubber).Prose, `artifact.Trigger.Reason artifact.Problem.Detail artifact.Problem.Message
		census.Header.Incomplete census.FileSystem.Error census.WorkloadContainer.Waiting census.Exit.Reason
		v1alpha2.ClusterFacts.EventsMissing v1alpha2.NodeCondition.Type v1alpha2.NodeCondition.Reason v1alpha2.NodeCondition.Message
		v1alpha2.NodeEvent.Reason v1alpha2.NodeEvent.Message`},
	{(*scrub.Scrubber).Line, `census.Line.Text`},
}

// treatments is fieldsByTreatment by field.
var treatments = func() map[string]treatment {
	byField := map[string]treatment{}
	for _, group := range fieldsByTreatment {
		for field := range strings.FieldsSeq(group.fields) {
			byField[field] = group.treatment
		}
	}
	return byField
}()

// keep is for a field that has one of a few constants, or a kernel symbol.
func keep(_ *scrub.Scrubber, text string) string { return text }

// owner is for a text like Deployment/cart.
func owner(s *scrub.Scrubber, text string) string {
	if kind, name, found := strings.Cut(text, "/"); found {
		return s.Strict(kind) + "/" + s.Name(scrub.Pod, name)
	}
	return s.Name(scrub.Pod, text)
}

func scriptName(s *scrub.Scrubber, name string) string {
	if v1alpha2.ScriptName(name).BuiltIn() {
		return name
	}
	return s.Name(scrub.Other, name)
}

// lostItem is for what a problem cost, which is in the runner's own words but for a script's name.
func lostItem(s *scrub.Scrubber, item string) string {
	if script, is := strings.CutPrefix(item, "script "); is {
		return "script " + scriptName(s, script)
	}
	return s.Prose(item)
}

// rewriteFields rewrites all the text in what a pointer leads to.
func rewriteFields(s *scrub.Scrubber, pointer any) { rewriteValue(s, reflect.ValueOf(pointer), nil) }

// rewriteValue takes the treatment of the field that the value is in.
func rewriteValue(s *scrub.Scrubber, value reflect.Value, treat treatment) {
	switch value.Kind() {
	case reflect.String:
		if value.Len() > 0 && treat == nil {
			value.SetString(scrub.Removed)
		} else if value.Len() > 0 {
			value.SetString(treat(s, value.String()))
		}
	case reflect.Pointer:
		if !value.IsNil() {
			rewriteValue(s, value.Elem(), treat)
		}
	case reflect.Slice:
		for i := range value.Len() {
			rewriteValue(s, value.Index(i), treat)
		}
	case reflect.Map:
		rewriteMap(s, value, treat)
	case reflect.Struct:
		rewriteStruct(s, value)
	}
}

func rewriteMap(s *scrub.Scrubber, value reflect.Value, treat treatment) {
	if value.IsNil() {
		return
	}
	rewritten := reflect.MakeMapWithSize(value.Type(), value.Len())
	for key, item := range value.Seq2() {
		// What a map holds cannot be set in place.
		newKey, newItem := reflect.New(key.Type()).Elem(), reflect.New(item.Type()).Elem()
		newKey.Set(key)
		newItem.Set(item)
		rewriteValue(s, newKey, treat)
		rewriteValue(s, newItem, treat)
		rewritten.SetMapIndex(newKey, newItem)
	}
	value.Set(rewritten)
}

func rewriteStruct(s *scrub.Scrubber, value reflect.Value) {
	switch typed := value.Addr().Interface().(type) {
	case *artifact.Record:
		typed.Spec = cleanSpec(s, typed.Spec)
	case *census.Process:
		if typed.Role == census.RoleKernel {
			s.NoteKernelThread(typed.Name)
		}
	}
	for i := range value.NumField() {
		if field := value.Type().Field(i); field.IsExported() {
			rewriteValue(s, value.Field(i), treatments[value.Type().String()+"."+field.Name])
		}
	}
}

// cleanSpec drops a spec that it cannot decode.
func cleanSpec(s *scrub.Scrubber, encoded json.RawMessage) json.RawMessage {
	var spec v1alpha2.RunSpec
	if json.Unmarshal(encoded, &spec) != nil {
		return nil
	}
	rewriteFields(s, &spec)
	encoded, _ = json.Marshal(spec) // What was decoded can be encoded.
	return encoded
}
