package classify

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/tierbound/tierbound/attest/tier"
)

// records holds the recent fields that say too little alone. A salary may be
// a benchmark; a salary beside a name is someone's pay.
type records struct {
	fields  []seenField
	person  span // the last field that named a person
	subject span // that, or the last that gave a user's or an account's ID
}

type seenField struct {
	*field
	name *fieldName
	span
}

// What naming a person adds to a record of another category, and what a mere ID does.
const personWeight, subjectWeight = 4, 2.7

// traitWeight is that of a field which describes a person without naming one.
const traitWeight = 2

// recordField adds a field whose value is at p, and judges the record so far.
func (s *scanner) recordField(name *fieldName, f *field, p span) {
	if f.weight >= threshold {
		s.report(f.rule, p.start, p.end)
		return
	}
	r := &s.records
	namesPerson := f.rule == rulePersonRecord && f.weight >= personWeight
	r.fields = slices.DeleteFunc(r.fields, func(old seenField) bool {
		return !old.within(p.start, recordReach) || old.field == f && old.name == name ||
			namesPerson && old.rule == f.rule && old.weight >= personWeight
	})
	if len(r.fields) == maxEvidence {
		r.fields = slices.Delete(r.fields, 0, 1)
	}
	r.fields = append(r.fields, seenField{f, name, p})
	if !namesPerson && (f.rule != rulePersonRecord || !r.describePerson()) {
		s.judgeRecord(f.rule, p)
		return
	}
	r.person, r.subject = p, p
	for _, old := range r.fields {
		s.judgeRecord(old.rule, p)
	}
}

// describePerson reports whether an age and another trait, such as a sex, make a
// nameless record someone's.
func (r *records) describePerson() bool {
	var hasAge, hasOther bool
	for _, f := range r.fields {
		if f.rule == rulePersonRecord && f.weight == traitWeight {
			hasAge, hasOther = hasAge || f.form == formNumber, hasOther || f.form == formText
		}
	}
	return hasAge && hasOther
}

func (s *scanner) judgeRecord(rule ruleID, last span) {
	if s.saturated(rule) {
		return
	}
	var score, best float32
	start, hinted := last.start, false
	for _, f := range s.records.fields {
		if f.rule == rule {
			score, best, start = score+f.weight, max(best, f.weight), min(start, f.start)
			hinted = hinted || f.isHint
		}
	}
	switch r := &s.records; {
	case rule == rulePersonRecord:
	case r.person.within(last.start, recordReach):
		score += personWeight
	case hinted || best > personWeight && r.subject.within(last.start, subjectReach):
		score += subjectWeight
	}
	if score >= threshold && best > weakWeight {
		s.report(rule, start, last.end)
	}
}

var (
	fhirPeople   = newWordSet("patient person relatedperson")
	fhirClinical = newWordSet(`patient condition observation encounter procedure immunization allergyintolerance
		medicationrequest medicationstatement medicationadministration medicationdispense medicationorder careplan
		careteam diagnosticreport documentreference imagingstudy familymemberhistory servicerequest specimen goal claim
		claimresponse explanationofbenefit coverage questionnaireresponse composition clinicalimpression riskassessment
		episodeofcare appointment nutritionorder devicerequest deviceusestatement supplydelivery adverseevent consent
		molecularsequence visionprescription immunizationrecommendation detectedissue`)
)

// fhirResource tells resources about a patient from those, such as ValueSet,
// that define terms. Apple Health's exports name their records the same way.
func (s *scanner) fhirResource(v value) {
	resource := s.text[v.start:v.end]
	if fhirPeople.has(resource) {
		s.report(rulePersonRecord, v.start, v.end)
	}
	if fhirClinical.has(resource) || hasPrefix(resource, "HKQuantityType") || hasPrefix(resource, "HKCategoryType") {
		s.report(ruleHealthRecord, v.start, v.end)
	}
}

var accountBytes, amountOpeners = newCharset(alnumChars + ":-_"), newCharset(" \t-$")

// ledgerAccount reads a posting in a plain-text ledger: "Assets:Checking  -12.50".
func (s *scanner) ledgerAccount(p span) {
	if s.at(p.end) != ':' || !isUpper(s.at(p.end+1)) {
		return
	}
	end := accountBytes.skip(s.text, p.end, 2*maxKey)
	amount := amountOpeners.skip(s.text, end, 2*maxKey)
	if isDigit(s.at(amount)) && (s.at(end) == '\t' || hasPrefix(s.text[end:], "  ")) {
		s.report(ruleFinancialRecord, p.start, amount+1)
	}
}

// hl7Segment reads a segment of an HL7 version 2 message, named at p.
func (s *scanner) hl7Segment(p span) {
	const minFields = 3
	segment, _, _ := bytes.Cut(s.after(p.end, maxValue), []byte("\n"))
	if !hasPrefix(segment, "|") || bytes.Count(segment, []byte("|")) < minFields || !bytes.ContainsRune(segment, '^') {
		return
	}
	s.report(ruleHealthRecord, p.start, p.end+len(segment))
	if s.text[p.start] == 'P' {
		s.report(rulePersonRecord, p.start, p.end+len(segment))
	}
}

var knownCategories = []string{
	tier.PII, tier.Financial, tier.Health, tier.Relationships, tier.Credentials, tier.Strategic, tier.Legal, tier.Parenting,
}

// declaredLabel honours "Classification: confidential", and a label that has
// been quoted along with its result. Other categories than the known ones are
// dropped, since findings must not carry text from the content.
func (s *scanner) declaredLabel(v value) {
	var label tier.Label
	var err error
	if v.style == nested {
		err = json.NewDecoder(bytes.NewReader(s.after(v.start, maxDeclaration))).Decode(&label)
	} else if v.style != expression && !s.code.last.within(v.start, codeReach) {
		label.Level, err = tier.ParseLevel(string(s.text[v.start:v.end]))
	}
	if err == nil && label.Level > tier.Public {
		label.Categories = slices.DeleteFunc(label.Categories, func(c string) bool { return !slices.Contains(knownCategories, c) })
		s.reportLabel(ruleDeclared, label, v.start, v.end)
	}
}
