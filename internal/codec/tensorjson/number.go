package tensorjson

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

// number is a scanned JSON number. Unless it is long, its magnitude is
// digits × 10^exponent.
type number struct {
	text     []byte
	digits   uint64
	exponent int
	negative bool
	long     bool // too many digits for a uint64
}

// number scans the number at pos into n, and reports whether there is one.
func (s *scanner) number(n *number) bool {
	text, i := s.text, s.pos
	negative := i < len(text) && text[i] == '-'
	if negative {
		i++
	}
	first, digits, exponent := i, uint64(0), 0
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		digits = digits*10 + uint64(text[i]-'0')
	}
	count := i - first
	if count == 0 || (count > 1 && text[first] == '0') {
		return false
	}
	if i < len(text) && text[i] == '.' {
		i++
		point := i
		if text[first] == '0' { // Leading zeros take no room in digits.
			for count = 0; i < len(text) && text[i] == '0'; i++ {
				count--
			}
		}
		for ; i < len(text) && text[i]-'0' <= 9; i++ {
			digits = digits*10 + uint64(text[i]-'0')
		}
		if i == point {
			return false
		}
		count, exponent = count+i-point, point-i
	}
	if i < len(text) && text[i]|0x20 == 'e' {
		power, length := scanExponent(text[i+1:])
		if length == 0 {
			return false
		}
		exponent, i = exponent+power, i+1+length
	}
	if i < len(text) && wordBytes[text[i]] {
		return false
	}
	n.text, n.digits, n.exponent, n.negative, n.long = text[s.pos:i], digits, exponent, negative, count > 19
	s.pos = i
	return true
}

// scanExponent reads a signed integer. It saturates beyond what any run of
// digits in the text could make up for.
func scanExponent(text []byte) (power, length int) {
	i, sign := 0, 1
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if i++; text[0] == '-' {
			sign = -1
		}
	}
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		power, length = min(power*10+int(text[i]-'0'), MaxBytes+1000), i+1
	}
	return sign * power, length
}

// integer returns the number's magnitude if it is whole and fits 64 bits. It
// goes through no float, so 1.0 and 1e18 are exact and 1.0000000000000000001 is refused.
func (n *number) integer() (uint64, bool) {
	if n.exponent == 0 && !n.long {
		return n.digits, true
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(string(n.text)), "e")
	digits := strings.TrimLeft(strings.Replace(mantissa, ".", "", 1), "-0")
	significant := strings.TrimRight(digits, "0")
	zeros := n.exponent + len(digits) - len(significant)
	if significant == "" {
		return 0, true
	}
	if zeros < 0 || len(significant)+zeros > 20 {
		return 0, false
	}
	magnitude, err := strconv.ParseUint(significant+strings.Repeat("0", zeros), 10, 64)
	return magnitude, err == nil
}

// exactPowers are the powers of ten that a float64 holds exactly.
var exactPowers = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// float returns a value that rounds to the nearest float of the given bits, and
// reports whether it is within range.
func (n *number) float(bits int) (float64, bool) {
	if !n.long && -len(exactPowers) < n.exponent && n.exponent < len(exactPowers) {
		value := float64(n.digits)
		if n.exponent < 0 {
			value /= exactPowers[-n.exponent]
		} else {
			value *= exactPowers[n.exponent]
		}
		if n.negative {
			value = -value
		}
		// value is correctly rounded if digits is exact as a float64, and within
		// two units otherwise. That is enough to choose a float32, unless it lies
		// about halfway between two.
		const dropped, halfway, margin = 1<<29 - 1, 1 << 28, 4
		if bits == 32 && math.Float64bits(value)&dropped-(halfway-margin) > 2*margin || bits == 64 && n.digits <= 1<<53 {
			return value, true
		}
	}
	value, err := strconv.ParseFloat(string(n.text), bits)
	return value, err == nil
}

// appendReal reads the number at pos as an element of class Int, Uint or Float.
func (s *scanner) appendReal(raw []byte, kind *element.Type) ([]byte, error) {
	s.peek()
	start, fits := s.pos, false
	var n number
	switch {
	case !s.number(&n):
		if value, ok := s.nonFinite(); ok {
			raw, fits = kind.AppendFloat(raw, value)
		}
	case kind.DType == tf.Float: // Most requests, so it is spared the general conversion.
		value, ok := n.float(32)
		if fits = ok && !math.IsInf(float64(float32(value)), 0); fits {
			return binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(value))), nil
		}
		if wide, ok := n.float(64); ok && s.lenient {
			raw, fits = kind.AppendFloat(raw, math.Copysign(math.Inf(1), wide))
		}
	case kind.Class == element.Float:
		if value, ok := n.float(64); ok {
			raw, fits = kind.AppendFloat(raw, value)
		}
	default:
		if magnitude, ok := n.integer(); ok {
			raw, fits = kind.AppendInteger(raw, n.negative, magnitude)
		}
	}
	if !fits {
		s.pos = start
		return raw, s.misfit(kind)
	}
	return raw, nil
}

// nonFinite reads NaN or an infinity. They may be quoted, since many JSON
// libraries cannot write them bare.
func (s *scanner) nonFinite() (float64, bool) {
	switch {
	case s.acceptWord("NaN"), s.acceptWord(`"NaN"`), s.acceptWord("-NaN"):
		return math.NaN(), true
	case s.acceptWord("Infinity"), s.acceptWord(`"Infinity"`), s.acceptWord("Inf"):
		return math.Inf(1), true
	case s.acceptWord("-Infinity"), s.acceptWord(`"-Infinity"`), s.acceptWord("-Inf"):
		return math.Inf(-1), true
	}
	return 0, false
}

// misfit explains why the text at pos is no element of the given kind.
func (s *scanner) misfit(kind *element.Type) error {
	ahead := *s
	switch c := s.peek(); {
	case c == '{':
		return kind.Misfit("an object")
	case c == '"':
		return fmt.Errorf("%w, not strings", kind.Misfit(s.token()))
	case ahead.number(new(number)), ahead.acceptWord("true"), ahead.acceptWord("false"), ahead.acceptWord("null"):
		return kind.Misfit(s.token())
	}
	if _, ok := ahead.nonFinite(); ok {
		return kind.Misfit(s.token())
	}
	return s.expected("a JSON value")
}
