package analysis

import "encoding/binary"

// maxEntries bounds a profile's samples, locations, labels and so on, all told. Each can
// take 2 bytes in the file and over 100 once parsed, so the limit on size is not enough.
const maxEntries = 2 << 20

// The parts of profile.proto and of its encoding that it takes to count entries.
const (
	sampleField, locationField = 2, 4

	varintWire, fixed64Wire, bytesWire, fixed32Wire = 0, 1, 2, 5
)

// countEntries counts a message's fields and, for a whole profile, those of its samples and
// locations. It allocates nothing, and stops at damage, which the parser then names.
func countEntries(data []byte, whole bool) (count int) {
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
				return count
			}
			if data = data[n:]; wire == bytesWire {
				size = value
			}
		}
		if size > uint64(len(data)) {
			break
		}
		if field := key >> 3; whole && (field == sampleField || field == locationField) {
			count += countEntries(data[:size], false)
		}
		count, data = count+1, data[size:]
	}
	return count
}
