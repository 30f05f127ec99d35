package history

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// Series has a value for each step, or is empty if none is known. A value that could not
// be read is NaN here, and null in the file. No value is negative.
type Series []float64

// maxValue is far above any real figure, and keeps sums of values finite.
const maxValue = 1e18

// Known reports whether a value of a series was read.
func Known(value float64) bool { return !math.IsNaN(value) }

// Peak returns the largest value, or 0.
func (s Series) Peak() (peak float64) {
	for _, value := range s {
		if value > peak {
			peak = value
		}
	}
	return peak
}

// MarshalJSON keeps three decimals of a small value and none of a large one, which keeps the file short.
func (s Series) MarshalJSON() ([]byte, error) {
	text := append(make([]byte, 0, 8*len(s)+2), '[')
	for i, value := range s {
		if i > 0 {
			text = append(text, ',')
		}
		switch {
		case !inRange(value):
			text = append(text, "null"...)
		case value >= 100:
			text = strconv.AppendInt(text, int64(math.Round(value)), 10)
		default:
			text = strconv.AppendFloat(text, math.Round(value*1000)/1000, 'f', -1, 64)
		}
	}
	return append(text, ']'), nil
}

// UnmarshalJSON is given valid JSON. It parses the numbers itself, as they are nearly all of the file.
func (s *Series) UnmarshalJSON(text []byte) error {
	*s = nil
	list, isList := bytes.CutPrefix(text, []byte("["))
	if list = bytes.TrimSpace(bytes.TrimSuffix(list, []byte("]"))); string(text) == "null" || len(list) == 0 {
		return nil
	} else if !isList {
		return errors.New("a series is not a list")
	}
	*s = make(Series, 0, bytes.Count(list, []byte(","))+1)
	for item := range bytes.SplitSeq(list, []byte(",")) {
		if item = bytes.TrimSpace(item); string(item) == "null" {
			*s = append(*s, math.NaN())
			continue
		}
		value, err := strconv.ParseFloat(string(item), 64)
		if err != nil || !inRange(value) {
			return fmt.Errorf("a series has %.20q, which is not a number from 0 to %g", item, maxValue)
		}
		*s = append(*s, value)
	}
	return nil
}

// inRange is false for NaN.
func inRange(value float64) bool { return 0 <= value && value <= maxValue }
