package v1alpha2

import (
	"encoding/json"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// UnmarshalJSON leaves out the fields that do not decode.
func (s *NodeObservabilityStatus) UnmarshalJSON(data []byte) error {
	type plain NodeObservabilityStatus
	return decodeReadable(data, (*plain)(s))
}

// UnmarshalJSON leaves out the fields that do not decode.
func (s *RunStatus) UnmarshalJSON(data []byte) error {
	type plain RunStatus
	return decodeReadable(data, (*plain)(s))
}

// UnmarshalJSON leaves out the fields that do not decode.
func (s *TaskSpec) UnmarshalJSON(data []byte) error {
	type plain TaskSpec
	return decodeReadable(data, (*plain)(s))
}

// UnmarshalJSON leaves out the fields that do not decode.
func (s *TaskStatus) UnmarshalJSON(data []byte) error {
	type plain TaskStatus
	return decodeReadable(data, (*plain)(s))
}

// UnmarshalJSON leaves out the fields that do not decode.
func (s *MachineConfigStatus) UnmarshalJSON(data []byte) error {
	type plain MachineConfigStatus
	return decodeReadable(data, (*plain)(s))
}

// decodeReadable decodes those fields of a JSON object that it can.
//
// The API server holds values that Go refuses: times with a lower-case "t", and
// whatever was stored under an earlier schema, such as the OpenShift operator's
// nested conditions. One such object would fail every list of its kind.
func decodeReadable[T any](data []byte, into *T) error {
	var whole T
	if utiljson.Unmarshal(data, &whole) == nil {
		*into = whole
		return nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	for name, value := range fields {
		alone, err := json.Marshal(map[string]json.RawMessage{name: value})
		if err != nil || utiljson.Unmarshal(alone, new(T)) != nil {
			delete(fields, name)
		}
	}
	readable, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	*into = *new(T)
	return utiljson.Unmarshal(readable, into)
}
