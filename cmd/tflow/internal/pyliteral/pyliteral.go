// Package pyliteral parses Python literals, as found in .npy headers and in
// saved_model_cli's arguments. It evaluates nothing.
package pyliteral

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxDepth is how deeply lists, tuples and dicts may nest.
const MaxDepth = 64

// Parse reads the one literal that text holds. Lists and tuples become []any,
// dicts map[string]any, str and bytes string, integers int64 (uint64 above
// that), floats float64, booleans bool and None nil.
func Parse(text string) (any, error) {
	value, rest, err := Cut(text)
	if err == nil && rest != "" {
		return nil, fmt.Errorf("unexpected %.20q after the value", rest)
	}
	return value, err
}

// Cut reads the literal at the start of text, and returns what follows it
// without leading space.
func Cut(text string) (value any, rest string, err error) {
	p := parser{text}
	value, err = p.value(0)
	p.skipSpace()
	return value, p.rest, err
}

type parser struct{ rest string }

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }

func (p *parser) accept(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) expected(what string) error {
	if p.rest == "" {
		return fmt.Errorf("expected %s, but the text ends", what)
	}
	return fmt.Errorf("expected %s at %.20q", what, p.rest)
}

func (p *parser) value(depth int) (any, error) {
	switch {
	case depth > MaxDepth:
		return nil, fmt.Errorf("nested more than %d deep", MaxDepth)
	case p.accept("["):
		return p.sequence("]", depth)
	case p.accept("("):
		return p.sequence(")", depth)
	case p.accept("{"):
		return p.dict(depth)
	}
	end := strings.IndexAny(p.rest, " \t\r\n,:;()[]{}'\"")
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	if end < len(p.rest) && (p.rest[end] == '\'' || p.rest[end] == '"') {
		switch prefix := strings.ToLower(word); prefix {
		case "", "u", "b", "r", "br", "rb":
			p.rest = p.rest[end:]
			return p.quoted(strings.Contains(prefix, "b"), strings.Contains(prefix, "r"))
		}
	}
	value, ok := parseWord(word)
	if !ok {
		return nil, p.expected("a number, string, list or dict")
	}
	p.rest = p.rest[end:]
	return value, nil
}

func parseWord(word string) (value any, ok bool) {
	switch word {
	case "True", "true":
		return true, true
	case "False", "false":
		return false, true
	case "None":
		return nil, true
	}
	digits := strings.TrimSuffix(word, "L") // Python 2's long integers
	if unsigned := strings.TrimLeft(digits, "+-0"); unsigned != "" && strings.Trim(digits, "+-0123456789") == "" &&
		strings.TrimLeft(digits, "+-")[0] == '0' {
		return nil, false // 010 is octal in Python 2 and an error in Python 3.
	}
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return n, true
	}
	if n, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(word, 64)
	// An integer beyond 64 bits must not pass as a rounded float.
	return f, err == nil && (strings.ContainsAny(word, ".eE") || math.IsInf(f, 0) || math.IsNaN(f))
}

// items calls item for each comma-separated entry up to closer, and reports
// whether there was a comma.
func (p *parser) items(closer string, item func() error) (comma bool, err error) {
	for !p.accept(closer) {
		if err := item(); err != nil {
			return false, err
		}
		if p.accept(closer) {
			break
		}
		if comma = p.accept(","); !comma {
			return false, p.expected("a comma or " + closer)
		}
	}
	return comma, nil
}

func (p *parser) sequence(closer string, depth int) (any, error) {
	list := []any{}
	comma, err := p.items(closer, func() error {
		item, err := p.value(depth + 1)
		list = append(list, item)
		return err
	})
	if closer == ")" && len(list) == 1 && !comma {
		return list[0], err // (1) is a number; (1,) is a tuple.
	}
	return list, err
}

func (p *parser) dict(depth int) (any, error) {
	dict := map[string]any{}
	_, err := p.items("}", func() error {
		parsed, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		key, ok := parsed.(string)
		if !ok {
			return fmt.Errorf("the key %v is not a string", parsed)
		}
		if _, repeated := dict[key]; repeated {
			return fmt.Errorf("the key %q appears twice", key)
		}
		if !p.accept(":") {
			return p.expected("a colon")
		}
		dict[key], err = p.value(depth + 1)
		return err
	})
	return dict, err
}

func (p *parser) quoted(isBytes, isRaw bool) (string, error) {
	quote := p.rest[0]
	p.rest = p.rest[1:]
	var text []byte
	for p.rest != "" {
		c := p.rest[0]
		switch {
		case c == quote:
			p.rest = p.rest[1:]
			return string(text), nil
		case c != '\\' || len(p.rest) == 1:
			text, p.rest = append(text, c), p.rest[1:]
		case isRaw:
			text, p.rest = append(text, p.rest[:2]...), p.rest[2:]
		default:
			var err error
			if text, err = p.escape(text, isBytes); err != nil {
				return "", err
			}
		}
	}
	return "", errors.New("a string has no closing quote")
}

// escape appends what the backslash sequence at the start of p.rest stands for.
func (p *parser) escape(text []byte, isBytes bool) ([]byte, error) {
	letter := p.rest[1]
	if i := strings.IndexByte(`abfnrtv\'"`, letter); i >= 0 {
		p.rest = p.rest[2:]
		return append(text, "\a\b\f\n\r\t\v\\'\""[i]), nil
	}
	start, end, base := 2, 0, 16
	switch {
	case letter == 'x':
		end = 4
	case letter == 'u' && !isBytes:
		end = 6
	case letter == 'U' && !isBytes:
		end = 10
	case letter == 'N' && !isBytes:
		return nil, p.expected("a character or its number, not its name,")
	case '0' <= letter && letter <= '7':
		digits := p.rest[1:min(4, len(p.rest))]
		start, end, base = 1, 1+len(digits)-len(strings.TrimLeft(digits, "01234567")), 8
	default: // Python keeps an unknown escape as it is.
		p.rest = p.rest[1:]
		return append(text, '\\'), nil
	}
	code, err := strconv.ParseUint(p.rest[start:min(end, len(p.rest))], base, 31)
	if err != nil || end > len(p.rest) || !utf8.ValidRune(rune(code)) {
		return nil, p.expected("a valid escape")
	}
	p.rest = p.rest[end:]
	if isBytes {
		return append(text, byte(code)), nil
	}
	return utf8.AppendRune(text, rune(code)), nil
}
