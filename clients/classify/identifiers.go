package classify

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
)

// identifierShapes lists the identifiers that need no label: 9 is a digit and
// A a capital. Those that are only a short run of digits are found by their cue.
var identifierShapes = []struct {
	shape string
	shapeCheck
}{
	{"999-99-9999", shapeCheck{ruleSSN, validSSN}},
	{"999 99 9999", shapeCheck{ruleSSN, validSSN}},
	{"99999999999999{,9,99,99999}", shapeCheck{ruleCard, validCard}},
	{"9999 9999 9999 999{,9,9 999}", shapeCheck{ruleCard, validCard}},
	{"9999-9999-9999-999{,9,9-999}", shapeCheck{ruleCard, validCard}},
	{"9999.9999.9999.9999", shapeCheck{ruleCard, validCard}},
	{"9999{ 999999 ,-999999-}9999{,9}", shapeCheck{ruleCard, validCard}},
	{"999 999 9999", shapeCheck{ruleHealthID, validNHS}},
	{"999{-999-, 999 }999", shapeCheck{ruleNationalID, validSIN}},
	{"9999{ 9999 ,-9999-}9999", shapeCheck{ruleNationalID, validAadhaar}},
	{"999.999.999-99", shapeCheck{ruleNationalID, validCPF}},
	{"{,99}999999-9999", shapeCheck{ruleNationalID, validPersonnummer}},
	{"999999-9999999", shapeCheck{ruleNationalID, startsWithDate}}, // South Korea
	{"99.99.99-999.99", shapeCheck{ruleNationalID, validBelgian}},
	{"999.9999.9999.99", shapeCheck{ruleNationalID, validAHV}},
	{"9{,9}.999.999-{9,A}", shapeCheck{ruleNationalID, validRUT}},
	{"9 99 99 99 999 999 99", shapeCheck{ruleNationalID, validNIR}},
	{"999999999999999", shapeCheck{ruleNationalID, validNIR}},
	{"99999999999999999{9,A}", shapeCheck{ruleNationalID, validChineseID}},
	{"{9,A}9999999{,-}A", shapeCheck{ruleNationalID, validDNI}},
	{"999999{-,A}999{9,A}", shapeCheck{ruleNationalID, validFinnish}},
	{"A9999999A", shapeCheck{ruleNationalID, validNRIC}},
	{"AA999999A", shapeCheck{ruleNationalID, validNINO}},
	{"AAAAA9999A", shapeCheck{ruleNationalID, validPAN}},
	{"AAAAAA99A99A999A", shapeCheck{ruleNationalID, validCodiceFiscale}},
	{"AAAA999999AAAAAA{9,A}9", shapeCheck{ruleNationalID, validCURP}},
	{"{,9-}999-999-9999", shapeCheck{rulePhone, validNANP}},
	{"{,9.}999.999.9999", shapeCheck{rulePhone, validNANP}},
	{"999 999-9999", shapeCheck{rulePhone, validNANP}},
	{"999-999-999-9999", shapeCheck{rulePhone, validNational}},
	{"99999{ 999, 999 ,-999-}999", shapeCheck{rulePhone, validNational}},
	{"999{ 9999 ,-9999-}9999", shapeCheck{rulePhone, validNational}},
	{"9999 999 999{,9}", shapeCheck{rulePhone, validNational}},
	{"99{ 99 99 99 ,.99.99.99.}99", shapeCheck{rulePhone, validNational}},
}

// digitsOf returns the values of the digits in text.
func digitsOf(text []byte) []int {
	values := make([]int, 0, maxShape)
	for _, b := range text {
		if isDigit(b) {
			values = append(values, int(b-'0'))
		}
	}
	return values
}

func numberOf(digits []int) (n int) {
	for _, d := range digits {
		n = 10*n + d
	}
	return n
}

// weighted returns the sum of the first digits, each times its weight.
func weighted(digits []int, weights ...int) (sum int) {
	for i, weight := range weights {
		sum += digits[i] * weight
	}
	return sum
}

func luhn(digits []int) bool {
	sum := 0
	for i, d := range digits {
		if (len(digits)-i)%2 == 0 {
			d = 2*d%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}

func isMonthAndDay(digits []int) bool {
	month, day := numberOf(digits[:2]), numberOf(digits[2:4])
	return month >= 1 && month <= 12 && day >= 1 && day <= 31
}

func startsWithDate(text []byte) bool { return isMonthAndDay(digitsOf(text)[2:]) }

// validSSN also passes the 900 series, which holds taxpayer numbers.
func validSSN(text []byte) bool {
	return !hasPrefix(text, "000") && string(text[4:6]) != "00" && !hasSuffix(text, "0000")
}

// validCard wants a prefix that some network issues at this length.
func validCard(text []byte) bool {
	d := digitsOf(text)
	prefix := numberOf(d[:2])
	var issued bool
	switch len(d) {
	case 14:
		issued = prefix == 30 || prefix == 36 || prefix == 38
	case 15:
		issued = prefix == 34 || prefix == 37
	case 16:
		issued = prefix >= 22 && prefix <= 27 || prefix == 35 || prefix >= 40 && prefix <= 69
	default:
		issued = (d[0] == 4 || prefix == 62) && len(text) > len(d)
	}
	return issued && luhn(d)
}

// validNHS checks an English or Welsh patient number.
func validNHS(text []byte) bool {
	d := digitsOf(text)
	return d[0] >= 4 && weighted(d, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)%11 == 0
}

// validSIN checks a Canadian social insurance number.
func validSIN(text []byte) bool { return !hasSuffix(text, "000") && luhn(digitsOf(text)) }

// validAadhaar checks an Indian resident's number by Verhoeff's scheme.
func validAadhaar(text []byte) bool {
	permutation := [10]int{1, 5, 7, 6, 2, 8, 3, 0, 9, 4}
	d, check := digitsOf(text), 0
	for i := range d {
		next := d[len(d)-1-i]
		for range i % 8 {
			next = permutation[next]
		}
		// The product in the dihedral group of order ten.
		rotation := check + next
		if check >= 5 {
			rotation = check - next + 10
		}
		check = rotation%5 + 5*((check/5+next/5)%2)
	}
	return check == 0 && d[0] >= 2 && !isYear(text[:4])
}

// validCPF checks a Brazilian taxpayer's number.
func validCPF(text []byte) bool {
	d := digitsOf(text)
	return weighted(d, 10, 9, 8, 7, 6, 5, 4, 3, 2)*10%11%10 == d[9] &&
		weighted(d, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2)*10%11%10 == d[10]
}

// validPersonnummer checks a Swedish personal number.
func validPersonnummer(text []byte) bool {
	d := digitsOf(text)
	d = d[len(d)-10:]
	return isMonthAndDay(d[2:]) && luhn(d)
}

func validBelgian(text []byte) bool {
	const bornSince2000 = 2_000_000_000
	d := digitsOf(text)
	n, key := int64(numberOf(d[:9])), int64(numberOf(d[9:]))
	return 97-n%97 == key || 97-(n+bornSince2000)%97 == key
}

// validAHV checks a Swiss social insurance number.
func validAHV(text []byte) bool {
	return hasPrefix(text, "756") && weighted(digitsOf(text), 1, 3, 1, 3, 1, 3, 1, 3, 1, 3, 1, 3, 1)%10 == 0
}

// validRUT checks a Chilean national number.
func validRUT(text []byte) bool {
	d, sum := digitsOf(text[:len(text)-1]), 0
	for i := range d {
		sum += d[len(d)-1-i] * (2 + i%6)
	}
	return "0K987654321"[sum%11] == text[len(text)-1]
}

// validNIR checks a French social security number.
func validNIR(text []byte) bool {
	d, rest := digitsOf(text), 0
	for _, digit := range d[:13] {
		rest = (10*rest + digit) % 97
	}
	month := numberOf(d[3:5])
	return (d[0] == 1 || d[0] == 2) && month >= 1 && month <= 12 && 97-rest == numberOf(d[13:])
}

func validChineseID(text []byte) bool {
	d := digitsOf(text)
	return isYear(text[6:10]) && isMonthAndDay(d[10:]) &&
		"10X98765432"[weighted(d, 7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2)%11] == text[17]
}

// validDNI checks a Spanish citizen's or foreign resident's number.
func validDNI(text []byte) bool {
	n := numberOf(digitsOf(text))
	if !isDigit(text[0]) {
		series := strings.IndexByte("XYZ", text[0])
		if series < 0 {
			return false
		}
		n += series * 10_000_000
	}
	return "TRWAGMYFPDXBNJZSQVHLCKE"[n%23] == text[len(text)-1]
}

func validFinnish(text []byte) bool {
	d := digitsOf(text)
	return numberOf(d[:2]) <= 31 && numberOf(d[2:4]) <= 12 && "0123456789ABCDEFHJKLMNPRSTUVWXY"[numberOf(d[:9])%31] == text[10]
}

// validNRIC checks a Singaporean identity number.
func validNRIC(text []byte) bool {
	sum := weighted(digitsOf(text), 2, 7, 6, 5, 4, 3, 2)
	if text[0] == 'T' || text[0] == 'G' {
		sum += 4
	}
	return (text[0] == 'S' || text[0] == 'T') && "JZIHGFEDCBA"[sum%11] == text[8] ||
		(text[0] == 'F' || text[0] == 'G') && "XWUTRQPNMLK"[sum%11] == text[8]
}

// validNINO checks the letters of a British national insurance number.
func validNINO(text []byte) bool { return !bytes.ContainsAny(text[:2], "DFIQUV") && text[8] <= 'D' }

// validPAN passes an Indian tax number whose holder is a person.
func validPAN(text []byte) bool { return text[3] == 'P' }

func validCodiceFiscale(text []byte) bool {
	const oddValues = "BAFHJNPRTVCESULDGIMOQKWZYX"
	sum := 0
	for i, b := range text[:15] {
		n := b - 'A'
		if isDigit(b) {
			n = b - '0'
		}
		if i%2 == 0 {
			n = oddValues[n] - 'A'
		}
		sum += int(n)
	}
	return upperChars[sum%26] == text[15]
}

// validCURP checks the date and sex in a Mexican population code.
func validCURP(text []byte) bool {
	return startsWithDate(text) && (text[10] == 'H' || text[10] == 'M')
}

// ibanLengths holds the length of each country's IBANs.
var ibanLengths = sync.OnceValue(func() map[[2]byte]int {
	lengths := map[[2]byte]int{}
	for entry := range strings.FieldsSeq(`AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BR29 BY28 CH21 CR22 CY28 CZ24
		DE22 DK18 DO28 EE20 EG29 ES24 FI18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27
		JO30 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MR27 MT31 MU30 NL18 NO15 PK24 PL28 PS29
		PT25 QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20`) {
		lengths[[2]byte{entry[0], entry[1]}], _ = strconv.Atoi(entry[2:])
	}
	return lengths
})

func validIBAN(account []byte) bool {
	rest := 0
	for i := range account {
		if b := account[(i+4)%len(account)]; isDigit(b) {
			rest = (10*rest + int(b-'0')) % 97
		} else {
			rest = (100*rest + int(b|0x20-'a') + 10) % 97
		}
	}
	return rest == 1
}
