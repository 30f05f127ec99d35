package artifact

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// ErrDamaged is a JSON file that does not decode, as opposed to a whole one that is refused.
var ErrDamaged = errors.New("it is damaged")

// Limits bound a JSON file. Its size is not enough: an entry can take 3 bytes in the
// file and over 100 once decoded.
type Limits struct {
	Bytes int64
	// Entries counts the items of all lists and the members of all objects.
	Entries int
}

// maxListed bounds the short lists: a node's or a run's problems, and each part of a request.
const maxListed = 256

// read returns a file's content if that is within the limits.
func (l Limits) read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, l.Bytes+1))
	if err != nil {
		return nil, err
	}
	return data, l.Check(data)
}

// Check returns an error that names the limit, if a file's content is over one.
func (l Limits) Check(data []byte) error {
	switch {
	case int64(len(data)) > l.Bytes:
		return fmt.Errorf("it is over the limit of %d MiB", l.Bytes>>20)
	// An entry takes at least a byte, so a file of the usual size need not be gone through.
	case len(data) > l.Entries && countEntries(data) > l.Entries:
		return fmt.Errorf("it is over the limit of %d entries", l.Entries)
	}
	return nil
}

// countEntries allocates nothing. Each entry follows a bracket, a brace or a comma, so
// an empty list or object counts as one.
func countEntries(data []byte) (count int) {
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == '[' || c == '{' || c == ','):
			count++
		}
	}
	return count
}

// checkListed takes the lengths of lists of one kind.
func checkListed(what string, lengths ...int) error {
	for _, length := range lengths {
		if length > maxListed {
			return fmt.Errorf("it is over the limit of %d %s in one list", maxListed, what)
		}
	}
	return nil
}

// decode reads one of the JSON files that have a formatVersion.
func decode[T any](r io.Reader, limit Limits, into *T) error {
	data, err := limit.read(r)
	if err != nil {
		return err
	}
	if err := checkFormat(data); err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// checkFormat looks at the version alone, as a newer format may not decode at all.
func checkFormat(data []byte) error {
	var header struct {
		FormatVersion int `json:"formatVersion"`
	}
	switch err := json.Unmarshal(data, &header); {
	case err != nil:
		return fmt.Errorf("%w, or not JSON: %w", ErrDamaged, err)
	case header.FormatVersion < 1:
		return errors.New("it has no formatVersion, so this operator did not write it")
	case header.FormatVersion > FormatVersion:
		return fmt.Errorf("it has format %d and this build reads up to %d: upgrade", header.FormatVersion, FormatVersion)
	}
	return nil
}
