package classify

import (
	"bytes"
	"slices"
)

type line struct {
	start     int
	hasNumber bool
}

// A table is the last header that named known fields. Its rows are read as if
// each cell followed its column's name.
type table struct {
	columns   []*fieldName
	delimiter byte
	lastRow   span
	isList    bool // rows are in brackets, as in SQL and JSON, rather than lines
	rowStart  int  // just after the last <tr>
}

// Stand-ins for the delimiters that are longer than a byte.
const (
	wideSpace = ' ' // two or more spaces
	htmlCell  = '<' // </td> or </th>
)

// endLine reads the line that ends at i as a row, a header or code.
func (s *scanner) endLine(i int) {
	l := s.line
	s.line = line{start: i + 1}
	if i-l.start < len("a,b") {
		return
	}
	text := s.text[l.start:i]
	indent := blanks.skip(text, 0, maxKey)
	statement := text[indent:]
	if len(statement) < len("a,b") || hasPrefix(statement, "//") {
		return
	}
	if isCode(statement, load(s.padded, l.start+indent)) {
		s.codeLine(span{l.start + indent, i})
		return
	}
	text = text[:min(len(text), maxRow)]
	row := span{l.start, l.start + len(text)}
	if t := &s.table; t.lastRow.within(row.start, maxKey) && !t.isList && t.delimiter != htmlCell && s.readRow(row) {
		return
	}
	if !l.hasNumber && mayBeHeader(text) {
		if delimiter := delimiterOf(text[indent:]); delimiter != 0 {
			s.readHeader(row, delimiter, false)
		}
	}
}

// mayBeHeader passes over sentences, and most lines of JSON.
func mayBeHeader(line []byte) bool {
	last := line[len(line)-1]
	return headerEnders[last] || (last == ',' || last == ';') && bytes.Count(line, line[len(line)-1:]) > 1
}

var headerEnders = newCharset(alnumChars + "\"')| \t%#").withHighBytes()

// delimiterOf returns what parts the first two cells of a header, or zero.
func delimiterOf(header []byte) byte {
	header = header[:min(len(header), maxFirstCell)]
	if hasPrefix(header, "|") {
		return '|'
	}
	var first byte
	for _, delimiter := range [...]byte{'|', ',', '\t', ';'} {
		if i := bytes.IndexByte(header, delimiter); i >= 0 {
			header, first = header[:i], delimiter
		}
	}
	if first == 0 && bytes.Contains(header, []byte("  ")) {
		return wideSpace
	}
	return first
}

var rowIntroducers = newWordSet("values rows data records results")

// closeList reads the bracketed list that ends at i as a row or a header.
func (s *scanner) closeList(i int) {
	t := &s.table
	inTable := t.isList && t.lastRow.within(i, maxRow)
	if !inTable && !s.rowsFollow(i) {
		return
	}
	opener := byte('(')
	if s.text[i] == ']' {
		opener = '['
	}
	from := max(s.listEnd, i-maxRow)
	s.listEnd = i
	n := bytes.LastIndexByte(s.text[from:i], opener)
	if n < 0 {
		return
	}
	row := span{from + n + 1, i}
	if (!inTable || !t.lastRow.within(row.start, maxKey) || !s.readRow(row)) && s.rowsFollow(i) {
		s.readHeader(row, ',', true)
	}
}

// rowsFollow reports whether the list that ends at i may be a header.
func (s *scanner) rowsFollow(i int) bool {
	if s.text[i] == ')' && s.padded[i+1]|0x20 != 'v' && s.padded[i+2]|0x20 != 'v' && s.padded[i+2] != ' ' {
		return false
	}
	next := rowOpeners.find(s.text, i+1, maxKey/2)
	switch s.at(next) | 0x20 {
	case '[' | 0x20:
		return s.text[next] == '[' && s.text[i] == ']' && quotes[s.at(i-1)]
	case 'v', 'r', 'd':
		return rowIntroducers.has(s.text[next:letters.skip(s.text, next, maxKey)])
	}
	return false
}

var rowOpeners = newCharset(alnumChars + "[{}")

// htmlRow reads the row whose </tr> ends at i.
func (s *scanner) htmlRow(i int) {
	t := &s.table
	row := span{max(t.rowStart, t.lastRow.end, i-maxRow), i - len("</tr")}
	t.rowStart = i
	if row.start < row.end && (t.delimiter != htmlCell || !t.lastRow.within(row.start, maxValue) || !s.readRow(row)) {
		s.readHeader(row, htmlCell, false)
	}
}

// readHeader starts a table if row is a list of short names, some of them known.
func (s *scanner) readHeader(row span, delimiter byte, isList bool) {
	cells := s.cells[:0]
	for row.start < row.end && len(cells) < maxColumns {
		cell := s.nextCell(&row, delimiter)
		text := s.text[cell.start:cell.end]
		if len(cells) > 0 && !isColumnName(text) || !isList && !hasSuffix(text, ")") && bytes.IndexByte(text, '(') > 0 {
			return
		}
		cells = append(cells, cell)
	}
	isKnown := func(cell span) bool {
		name, _ := s.lexicon.fieldBefore(s.text[cell.start:cell.end])
		return name != nil
	}
	if len(cells) < 2 || !slices.ContainsFunc(cells, isKnown) {
		return
	}
	columns := s.table.columns[:0]
	for _, cell := range cells {
		columns = append(columns, s.columnName(cell))
	}
	s.table = table{columns, delimiter, span{row.end, row.end}, isList, s.table.rowStart}
}

func (s *scanner) columnName(cell span) *fieldName {
	name, _ := s.lexicon.fieldOrHintBefore(s.text[cell.start:cell.end])
	return name
}

// nameCosts add up to maxNameCost in text that has five spaces or an odd sign.
var nameCosts = func() (costs [256]uint8) {
	for b, isUsual := range newCharset(alnumChars + "_-.'/()#%$&?").withHighBytes() {
		if !isUsual {
			costs[b] = maxNameCost
		}
	}
	costs[' '] = 1
	return costs
}()

const maxNameCost = 5

func isColumnName(text []byte) bool {
	if len(text) > maxKey {
		return false
	}
	var cost uint8
	for _, b := range text {
		cost += nameCosts[b]
	}
	return cost < maxNameCost
}

// readRow reports whether row fits the table, and if so weighs its cells.
func (s *scanner) readRow(row span) bool {
	t := &s.table
	if !alnums.any(s.text[row.start:row.end]) { // the rule under a header
		t.lastRow = row
		return true
	}
	// A row may lack its last cells, or have a stray delimiter.
	cells, most := s.cells[:0], len(t.columns)+2
	for rest := row; rest.start < rest.end && len(cells) <= most; {
		cells = append(cells, s.nextCell(&rest, t.delimiter))
	}
	if len(cells) < max(2, len(t.columns)*2/3) || len(cells) > most {
		return false
	}
	t.lastRow = row
	for _, aboutWhom := range [...]bool{true, false} { // which decides what the other cells mean
		for i, name := range t.columns[:min(len(cells), len(t.columns))] {
			if name != nil && name.saysWho == aboutWhom && s.wanted(name, cells[i].start) {
				s.field(name, span{}, value{cells[i], s.cellStyle(cells[i])})
			}
		}
	}
	return true
}

// cellStyle treats an unquoted word in brackets or among code as a variable.
func (s *scanner) cellStyle(cell span) style {
	inCode := s.table.isList || s.code.last.within(cell.start, codeReach)
	if inCode && !quotes[s.at(cell.start-1)] && letters[s.at(cell.start)] {
		return expression
	}
	return quoted
}

var cellPadding = newCharset(" \t\n\"'`*")

// nextCell takes the first cell off row.
func (s *scanner) nextCell(row *span, delimiter byte) span {
	text := s.text[:row.end]
	start := row.start
	if delimiter != '\t' {
		start = spaces.skip(text, start, maxRow)
	}
	from := start
	if s.at(from) == 'N' && s.at(from+1) == '\'' { // SQL's national string
		start, from = start+1, from+1
	}
	if from < row.end && quotes[text[from]] {
		from += 1 + max(0, bytes.IndexByte(text[from+1:], text[from]))
	}
	var n int
	switch delimiter {
	case wideSpace:
		n = bytes.Index(text[from:], []byte("  "))
	case htmlCell:
		n = bytes.Index(text[from:], []byte("</t"))
	default:
		n = bytes.IndexByte(text[from:], delimiter)
	}
	end := row.end
	if n >= 0 {
		end = from + n
	}
	row.start = min(end+1, row.end)
	if delimiter == htmlCell {
		start += 1 + bytes.LastIndexByte(text[start:end], '>')
	}
	start = cellPadding.skip(text[:end], start, maxRow)
	return span{start, cellPadding.skipBack(text, end, end-start)}
}
