package scrub

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
)

// ids makes the stand-ins of hexadecimal IDs. Each is a function of the ID and of a secret that is
// never stored, so a fleet's millions need no table.
type ids struct {
	secret  []byte
	numbers cipher.Block
	// inKey has the stand-ins of this node's IDs, without dashes. It begins with ofRun, those that came before any node.
	inKey, ofRun map[string]string
}

func newIDs() ids {
	secret := make([]byte, 48)
	rand.Read(secret)
	numbers, _ := aes.NewCipher(secret[32:]) // It fails only for a key of the wrong length.
	return ids{secret: secret[:32], numbers: numbers, inKey: map[string]string{}}
}

// shortForms are the lengths to which programs cut an ID: a run's folder, and crictl with its like.
var shortForms = []int{8, 12, 13}

// uid also matches one that the end of a line has cut short. systemd writes it with underscores.
var uid = regexp.MustCompile(`(?i)^[0-9a-f]{8}[-_][0-9a-f]{4}[-_][0-9a-f]{4}(?:[-_][0-9a-f]{1,4}(?:[-_][0-9a-f]{1,12})?)?`)

// idLength is that of the ID at the start of a text, or 0. Sixteen digits are an address in memory, which an oops needs.
func idLength(text string) int {
	const uidStart, shortest, pointer = 8, 12, 16
	digits := runLength(text, isHexDigit)
	switch {
	case digits == uidStart:
		return len(uid.FindString(text))
	case digits < shortest || digits == pointer || digits < len(text) && isWordByte(text[digits]):
		return 0
	case digits < 2*pointer && isDigits(text[:digits]):
		return 0
	}
	return digits
}

// id keeps the length and the dashes. The stand-in of a short form is the start of that of the whole.
func (s *Scrubber) id(value string) string {
	if !s.settled {
		return value
	}
	digits := strings.ReplaceAll(fold(value), "-", "")
	standIn, listed := s.ids.inKey[digits]
	if !listed {
		standIn = s.ids.scramble(digits)
		s.ids.inKey[digits] = standIn
	}
	shaped := []byte(value)
	for i, next := 0, 0; i < len(shaped); i++ {
		if isHexDigit(shaped[i]) {
			shaped[i], next = standIn[next], next+1
		}
	}
	if !listed {
		s.addToKey(fold(string(shaped)), ID, fold(value))
	}
	return string(shaped)
}

func (t ids) scramble(digits string) string {
	var standIn strings.Builder
	for standIn.Len() < len(digits) {
		end := min(len(digits), standIn.Len()+2*sha256.Size)
		for _, short := range shortForms {
			if short > standIn.Len() {
				end = min(end, short)
				break
			}
		}
		hash := hmac.New(sha256.New, t.secret)
		hash.Write([]byte(digits[:end]))
		standIn.WriteString(hex.EncodeToString(hash.Sum(nil))[:end-standIn.Len()])
	}
	return standIn.String()
}

// Argument scrambles the hexadecimal digits of a value in a goroutine dump, which can be an address or a piece of text.
// Equal values stay equal, so it still shows who waits for one lock. Small values stay, and none is in the key.
func (s *Scrubber) Argument(digits string) string {
	const small = 6
	value, err := strconv.ParseUint(digits, 16, 64)
	if len(digits) <= small {
		return digits
	} else if err != nil {
		return "0"
	}
	var block [aes.BlockSize]byte
	binary.BigEndian.PutUint64(block[:], value)
	s.ids.numbers.Encrypt(block[:], block[:])
	return hex.EncodeToString(block[:6])
}
