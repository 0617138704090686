package tensorjson

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

func TestElementsReadAndPrint(t *testing.T) {
	for _, c := range []struct {
		dtype      tf.DataType
		text, want string
	}{
		{tf.Int64, "[-9223372036854775808, 9223372036854775807, 9007199254740993]", ""},
		{tf.Uint64, "[0, 18446744073709551615]", ""},
		{tf.Int64, "[1.0, -0, 1.5e1, 100e-2, 0e999999999999, 9007199254740993.000]", "[1, 0, 15, 1, 0, 9007199254740993]"},
		{tf.Qint8, "[-128, 127]", ""},
		{tf.Int4, "[-8, 7]", ""},
		{tf.Uint4, "[0, 15]", ""},
		{tf.Bool, "[true, false]", ""},
		{tf.Float, "[NaN, Infinity, -Infinity, -0.0, 0.1, 1e-45, 3.4028235e+38, 7.038531e-26, 16777216.0]", ""},
		{tf.Float, `["NaN", "-Infinity", 1e-999]`, "[NaN, -Infinity, 0.0]"},
		{tf.Double, "[0.1, 5e-324, 1.7976931348623157e+308, 0.30000000000000004]", ""},
		{tf.Half, "[0.1, 65504, Infinity]", "[0.099975586, 65504.0, Infinity]"},
		{tf.Bfloat16, "[1.001, NaN]", "[1.0, NaN]"},
		{tf.Float8e4m3fn, "[448.0, -0.5]", ""},
		{tf.Complex128, `{"real": 0.1, "imag": -Infinity}`, ""},
	} {
		tensor, err := DecodeTensor([]byte(c.text), tf.TensorInfo{DType: c.dtype})
		require.NoError(t, err, c.text)
		got, err := AppendTensor(nil, tensor)
		require.NoError(t, err)
		assert.Equal(t, cmp.Or(c.want, c.text), string(got))
		require.NoError(t, tensor.Close())
	}
}

func TestValuesThatDoNotFitAreNamed(t *testing.T) {
	for dtype, values := range map[tf.DataType][]string{
		tf.Uint8:  {"300", "-1", "true", `"7"`},
		tf.Int32:  {"1.5", "2147483648", "NaN", "1e-1", "1e99999999999999999999"},
		tf.Int64:  {"9223372036854775808", "1.0000000000000000001", "18446744073709551617"},
		tf.Uint64: {"18446744073709551616", "2e19"},
		tf.Float:  {"1e39", "350000000000000000e21", "-3.5e38", "null"},
		tf.Double: {"1e309"},
		tf.Half:   {"70000"},
		tf.Bool:   {"1"},
		tf.String: {"12"},
	} {
		for _, value := range values {
			_, err := DecodeTensor([]byte("[["+value+"]]"), tf.TensorInfo{DType: dtype})
			assert.ErrorContains(t, err, "at [0][0]: "+value+" does not fit "+dtype.String())
		}
	}
}

// checkNumber holds the scanner against the standard library.
func checkNumber(t *testing.T, text string) {
	t.Helper()
	s := scanner{text: []byte(text)}
	var n number
	scanned := s.number(&n) && s.pos == len(text)
	var parsed json.Number
	require.Equal(t, json.Unmarshal([]byte(text), &parsed) == nil && text != "" && string(parsed) == text, scanned, text)
	if !scanned {
		return
	}
	for _, bits := range []int{32, 64} {
		want, _ := strconv.ParseFloat(text, bits)
		got, _ := n.float(bits)
		if bits == 32 {
			got = float64(float32(got))
		}
		require.Equal(t, math.Float64bits(want), math.Float64bits(got), "%s in %d bits", text, bits)
	}
	if -400 < n.exponent && n.exponent < 400 {
		exact, _ := new(big.Rat).SetString(text)
		got, ok := n.integer()
		require.Equal(t, exact.IsInt() && exact.Abs(exact).Num().IsUint64(), ok, text)
		require.True(t, !ok || got == exact.Num().Uint64(), text)
	}
}

func TestNumbersRoundCorrectlyNearTies(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		low := float32(random.NormFloat64() * math.Pow(10, float64(random.IntN(50)-25)))
		tie := (float64(low) + float64(math.Nextafter32(low, math.MaxFloat32))) / 2
		checkNumber(t, strconv.FormatFloat(tie, "efg"[random.IntN(3)], random.IntN(24)-1, 64))
	}
}

func FuzzNumber(f *testing.F) {
	for _, text := range []string{"-0.000e+1", "01", "1.", ".5", "+1", "1e", "18446744073709551615", "0.00123456789012345678901"} {
		f.Add(text)
	}
	f.Fuzz(checkNumber)
}

// BenchmarkDecodeImage compares a 224×224×3 request with encoding/json into
// nested slices, which still has a tensor to make afterwards.
func BenchmarkDecodeImage(b *testing.B) {
	_, err := reencode(`{"inputs": 0}`) // The first tensor opens the library.
	require.NoError(b, err)
	random := rand.New(rand.NewPCG(1, 2))
	for _, pixels := range []struct {
		name string
		next func() float64
	}{
		{"whole", func() float64 { return float64(random.IntN(256)) }},
		{"2 decimals", func() float64 { return math.Round(100*random.NormFloat64()) / 100 }},
		{"17 digits", func() float64 { return float64(random.Float32()) }}, // as Python prints float32
	} {
		var image [1][224][224][3]float64
		for i := range 224 * 224 * 3 {
			image[0][i/3/224][i/3%224][i%3] = pixels.next()
		}
		text, err := json.Marshal(map[string]any{"instances": &image})
		require.NoError(b, err)
		b.Run(pixels.name, func(b *testing.B) {
			var ours, standard time.Duration
			for b.Loop() {
				start := time.Now()
				request, err := Decode(text, lookup)
				require.NoError(b, err)
				require.NoError(b, request.Inputs.Close())
				middle := time.Now()
				require.NoError(b, json.Unmarshal(text, new(struct{ Instances [][][][]float32 })))
				ours, standard = ours+middle.Sub(start), standard+time.Since(middle)
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(standard)/float64(ours), "x-encoding/json")
		})
	}
}
