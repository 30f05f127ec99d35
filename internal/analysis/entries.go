package analysis

import "encoding/binary"

// maxEntries bounds a profile's samples, locations, labels and so on, all told. Each can
// take 2 bytes in the file and over 100 once parsed, so the limit on size is not enough.
const maxEntries = 2 << 20

// maxNumbers bounds the numbers in a profile's packed lists, which are mostly its stacks'
// frames. Each can take 1 byte in the file and 24 once parsed.
const maxNumbers = 2 * maxFrames

// The parts of profile.proto and of its encoding that it takes to count entries.
const (
	sampleField, locationField, commentField = 2, 4, 13
	// These are a sample's.
	stackField, valuesField = 1, 2

	varintWire, fixed64Wire, bytesWire, fixed32Wire = 0, 1, 2, 5
)

// wholeProfile stands for the field number of the outermost message, which has none.
const wholeProfile = 0

// profileSize is what parsing a profile would allocate room for.
type profileSize struct{ entries, numbers int }

// add counts the message in a field and, for a whole profile, its samples and locations.
// It allocates nothing, and stops at damage, which the parser then names.
func (s *profileSize) add(data []byte, message uint64) {
	for len(data) > 0 {
		key, n := binary.Uvarint(data)
		if n <= 0 {
			break
		}
		data = data[n:]
		var size uint64
		switch wire := key & 7; wire {
		case fixed64Wire:
			size = 8
		case fixed32Wire:
			size = 4
		case varintWire, bytesWire:
			value, n := binary.Uvarint(data)
			if n <= 0 {
				return
			}
			if data = data[n:]; wire == bytesWire {
				size = value
			}
		}
		if size > uint64(len(data)) {
			break
		}
		switch field := key >> 3; {
		case message == wholeProfile && (field == sampleField || field == locationField):
			s.add(data[:size], field)
		case message == wholeProfile && field == commentField, message == sampleField && (field == stackField || field == valuesField):
			s.numbers += countVarints(data[:size])
		}
		s.entries, data = s.entries+1, data[size:]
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
