package tensorjson

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// scanner reads JSON's tokens. After an error, pos is at the cause.
type scanner struct {
	text []byte
	pos  int
	// lenient is set by [DecodeLenient].
	lenient bool
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.text); s.pos++ {
		if c := s.text[s.pos]; c > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) acceptWord(word string) bool {
	end := s.pos + len(word)
	if end > len(s.text) || string(s.text[s.pos:end]) != word {
		return false
	}
	s.pos = end
	return true
}

// token quotes the text at pos for a message.
func (s *scanner) token() string {
	const longest = 40
	rest := s.text[s.pos:min(len(s.text), s.pos+longest+1)]
	end := bytes.IndexAny(rest, ",:[]{} \t\r\n")
	if rest[0] == '"' {
		if closer := bytes.IndexByte(rest[1:], '"'); closer >= 0 {
			end = closer + 2
		}
	}
	if end < 0 {
		end = len(rest)
	}
	token := string(rest[:max(end, 1)])
	if len(token) > longest {
		token = strings.ToValidUTF8(token[:longest], "") + "…"
	}
	if end == 0 || !utf8.ValidString(token) || strings.ContainsFunc(token, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(token)
	}
	return token
}

func (s *scanner) expected(what string) error {
	c := s.peek()
	if s.pos == len(s.text) {
		return fmt.Errorf("expected %s, but the text ends", what)
	}
	var hint string
	switch c {
	case '\'':
		hint = "; JSON's strings have double quotes"
	case '/', '#':
		hint = "; JSON has no comments"
	}
	return fmt.Errorf("expected %s, found %s%s", what, s.token(), hint)
}

// locate adds the line and column of pos to err.
func (s *scanner) locate(err error) error {
	before := s.text[:s.pos]
	line := bytes.Count(before, []byte{'\n'}) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Errorf("tensorjson: decode: line %d, column %d: %w", line, column, err)
}

func (s *scanner) end() error {
	if s.peek(); s.pos < len(s.text) {
		return s.expected("the end of the text after one JSON value")
	}
	return nil
}

// more reads what follows an item of a list or object, and reports whether
// another item comes.
func (s *scanner) more(closer byte) (bool, error) {
	switch s.peek() {
	case ',':
		s.pos++
		if s.peek() == closer {
			return false, errors.New("JSON allows no comma after the last item")
		}
		return true, nil
	case closer:
		s.pos++
		return false, nil
	}
	return false, s.expected("a comma or " + string(closer))
}

// list calls item at each item of the list at pos.
func (s *scanner) list(item func() error) (err error) {
	if !s.accept('[') {
		return s.expected("a list")
	}
	for more := !s.accept(']'); more && err == nil; {
		if err = item(); err == nil {
			more, err = s.more(']')
		}
	}
	return err
}

// members calls member at each value of the object at pos. start is the key's position.
func (s *scanner) members(member func(key string, start int) error) (err error) {
	if !s.accept('{') {
		return s.expected("an object")
	}
	for more := !s.accept('}'); more && err == nil; {
		s.peek()
		start := s.pos
		var key string
		if key, err = s.string(); err != nil {
			return err
		}
		if !s.accept(':') {
			return s.expected("a colon")
		}
		if err = member(key, start); err == nil {
			more, err = s.more('}')
		}
	}
	return err
}

// object is members for an object with known keys, which must be sorted. It
// passes each key's index and returns how many there were. noun names a key in errors.
func (s *scanner) object(noun string, keys []string, skipUnknown bool, member func(i int) error) (count int, err error) {
	seen := make([]bool, len(keys))
	err = s.members(func(key string, start int) error {
		i, known := slices.BinarySearch(keys, key)
		switch {
		case !known && skipUnknown:
			return s.skip(MaxBytes)
		case !known:
			s.pos = start
			return fmt.Errorf("unknown %s %.100q; the valid ones are %q", noun, key, keys)
		case seen[i]:
			s.pos = start
			return fmt.Errorf("the %s %q appears twice", noun, key)
		}
		seen[i] = true
		count++
		return member(i)
	})
	return count, err
}

// record is object for an object that must have every key.
func (s *scanner) record(keys []string, member func(i int) error) error {
	count, err := s.object("key", keys, false, member)
	if err == nil && count < len(keys) {
		return fmt.Errorf("the object needs the keys %q", keys)
	}
	return err
}

// firstKey returns the first key of the object at pos, without moving.
func (s *scanner) firstKey() string {
	ahead := *s
	ahead.accept('{')
	key, _ := ahead.string()
	return key
}

// skip passes over a value of any kind. It does not recurse, so deepest may be as large as the text.
func (s *scanner) skip(deepest int) error {
	var closers []byte // of the lists and objects that are open
	for {
		if len(closers) > deepest {
			return errTooDeep
		}
		if len(closers) > 0 && closers[len(closers)-1] == '}' {
			if _, err := s.string(); err != nil {
				return err
			}
			if !s.accept(':') {
				return s.expected("a colon")
			}
		}
		if closer := closerOf(s.peek()); closer != 0 {
			s.pos++
			if !s.accept(closer) {
				closers = append(closers, closer)
				continue
			}
		} else if err := s.skipScalar(); err != nil {
			return err
		}
		for len(closers) > 0 {
			more, err := s.more(closers[len(closers)-1])
			if err != nil {
				return err
			}
			if more {
				break
			}
			closers = closers[:len(closers)-1]
		}
		if len(closers) == 0 {
			return nil
		}
	}
}

// closerOf returns the bracket that matches c, or 0 if c opens nothing.
func closerOf(c byte) byte {
	switch c {
	case '[':
		return ']'
	case '{':
		return '}'
	}
	return 0
}

func (s *scanner) skipScalar() error {
	if s.peek() == '"' {
		_, err := s.string()
		return err
	}
	// The pass that decodes this value checks its spelling.
	start := s.pos
	for s.pos < len(s.text) && wordBytes[s.text[s.pos]] {
		s.pos++
	}
	if s.pos == start {
		return s.expected("a value")
	}
	return nil
}

var errTooDeep = fmt.Errorf("lists are nested more than %d deep", MaxRank)

var wordBytes = func() (table [256]bool) {
	for c := range table {
		table[c] = c > ' ' && !strings.ContainsRune(`,:[]{}"`, rune(c))
	}
	return table
}()

func (s *scanner) string() (string, error) {
	if !s.accept('"') {
		return "", s.expected("a string")
	}
	var unescaped []byte
	for start := s.pos; s.pos < len(s.text); {
		switch c := s.text[s.pos]; {
		case c == '"':
			s.pos++
			if unescaped == nil {
				return string(s.text[start : s.pos-1]), nil
			}
			return string(append(unescaped, s.text[start:s.pos-1]...)), nil
		case c == '\\':
			unescaped = append(unescaped, s.text[start:s.pos]...)
			r, ok := s.escape()
			if !ok {
				return "", errors.New("a string has an invalid escape or half of a surrogate pair")
			}
			unescaped, start = utf8.AppendRune(unescaped, r), s.pos
		case c < ' ':
			return "", fmt.Errorf("a string holds the control character %q; escape it, or close the string", c)
		case c < utf8.RuneSelf:
			s.pos++
		default:
			_, size := utf8.DecodeRune(s.text[s.pos:])
			if size == 1 {
				return "", fmt.Errorf(`the byte 0x%02X is not UTF-8; save the text as UTF-8, and give raw bytes as {"b64": …}`, c)
			}
			s.pos += size
		}
	}
	return "", s.expected("a closing quote")
}

// optionalString reads null as "", since many clients write an unset field so.
func (s *scanner) optionalString() (string, error) {
	if s.peek(); s.acceptWord("null") {
		return "", nil
	}
	return s.string()
}

func (s *scanner) escape() (rune, bool) {
	if s.pos+1 < len(s.text) {
		if i := strings.IndexByte(`"\/bfnrt`, s.text[s.pos+1]); i >= 0 {
			s.pos += 2
			return rune("\"\\/\b\f\n\r\t"[i]), true
		}
	}
	r, ok := s.codeUnit()
	if ok && utf16.IsSurrogate(r) {
		low, _ := s.codeUnit()
		r = utf16.DecodeRune(r, low)
		ok = r != utf8.RuneError
	}
	return r, ok
}

// codeUnit reads \uXXXX.
func (s *scanner) codeUnit() (rune, bool) {
	if s.pos+6 > len(s.text) || !s.acceptWord(`\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(s.text[s.pos:s.pos+4]), 16, 16)
	s.pos += 4
	return rune(unit), err == nil
}
