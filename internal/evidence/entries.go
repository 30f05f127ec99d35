package evidence

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxEntries bounds a profile's samples, locations, labels and so on, all told. Each can
// take 2 bytes in the file and over 100 once parsed, so the limit on size is not enough.
const maxEntries = 2 << 20

// maxNumbers bounds the numbers in a profile's packed lists, which are mostly its stacks'
// frames. Each can take 1 byte in the file and 24 once parsed.
const maxNumbers = 2 * maxFrames

// The fields of profile.proto that hold other entries, or packed lists.
const (
	sampleField, locationField, commentField protowire.Number = 2, 4, 13
	// These are a sample's.
	stackField, valuesField protowire.Number = 1, 2
	// wholeProfile stands for the outermost message, which has no field number.
	wholeProfile protowire.Number = 0
)

// checkEntries refuses an unpacked profile that would take too much memory to parse.
func checkEntries(unpacked []byte) error {
	var size profileSize
	if size.add(unpacked, wholeProfile); size.entries > maxEntries || size.numbers > maxNumbers {
		return fmt.Errorf("it is over the limit of %d entries, or of %d numbers in its lists", maxEntries, maxNumbers)
	}
	return nil
}

// profileSize is what parsing a profile would allocate room for.
type profileSize struct{ entries, numbers int }

// add counts the message in a field and, for a whole profile, its samples and locations.
// It allocates nothing, and stops at damage, which the parser then names.
func (s *profileSize) add(data []byte, message protowire.Number) {
	for len(data) > 0 {
		// protowire.ConsumeTag would stop at an invalid field number. pprof's parser
		// skips such a field and goes on, so the count must go on too.
		tag, n := protowire.ConsumeVarint(data)
		if n < 0 {
			return
		}
		data = data[n:]
		field, wireType := protowire.DecodeTag(tag)
		var content []byte
		if wireType == protowire.BytesType {
			content, n = protowire.ConsumeBytes(data)
		} else {
			n = protowire.ConsumeFieldValue(field, wireType, data)
		}
		if n < 0 {
			return
		}
		switch {
		case message == wholeProfile && (field == sampleField || field == locationField):
			s.add(content, field)
		case message == wholeProfile && field == commentField, message == sampleField && (field == stackField || field == valuesField):
			s.numbers += countVarints(content)
		}
		s.entries, data = s.entries+1, data[n:]
	}
}

// countVarints counts the bytes that end a number.
func countVarints(packed []byte) (count int) {
	for _, b := range packed {
		if b < 0x80 {
			count++
		}
	}
	return count
}
