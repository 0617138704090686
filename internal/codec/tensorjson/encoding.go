package tensorjson

import (
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/tflow-go/tflow/internal/codec/textfile"
)

// ToUTF8 is [textfile.ToUTF8] that also takes UTF-16 without a byte order mark.
// The text starts with ASCII, so a zero byte gives that away (RFC 4627, section 3).
func ToUTF8(text []byte) ([]byte, error) {
	switch {
	case len(text) > MaxBytes:
		return nil, fmt.Errorf("the text is %d bytes long; the limit is %d", len(text), MaxBytes)
	case len(text) < 2:
		return text, nil
	case text[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(text)
	case text[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(text)
	case text[0] < utf8.RuneSelf: // Nearly every request ends here, and is not copied.
		return text, nil
	}
	return textfile.ToUTF8(text)
}
