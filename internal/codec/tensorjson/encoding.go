package tensorjson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// ToUTF8 removes a byte order mark and converts UTF-16, which is what Windows
// PowerShell's > writes. JSON starts with ASCII, so zero bytes give it away.
func ToUTF8(text []byte) ([]byte, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the text is %d bytes long; the limit is %d", len(text), MaxBytes)
	}
	var order binary.ByteOrder
	switch {
	case len(text) < 2:
	case text[0] == 0xFF && text[1] == 0xFE, text[0] != 0 && text[1] == 0:
		order = binary.LittleEndian
	case text[0] == 0xFE && text[1] == 0xFF, text[0] == 0 && text[1] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		converted := make([]byte, 0, len(text)/2)
		for ; len(text) >= 2; text = text[2:] {
			r := rune(order.Uint16(text))
			if utf16.IsSurrogate(r) && len(text) >= 4 {
				text = text[2:]
				if r = utf16.DecodeRune(r, rune(order.Uint16(text))); r == utf8.RuneError {
					break
				}
			}
			converted = utf8.AppendRune(converted, r)
		}
		if len(text) > 0 {
			return nil, errors.New("the text is neither UTF-8 nor valid UTF-16")
		}
		text = converted
	}
	return bytes.TrimPrefix(text, []byte("\uFEFF")), nil
}
