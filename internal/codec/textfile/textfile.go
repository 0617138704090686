// Package textfile decodes text as editors and shells save it.
package textfile

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ToUTF8 removes a byte order mark, and converts the text if the mark is
// UTF-16's, which Windows PowerShell's > writes. Other bytes are copied as they are.
func ToUTF8(text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}
