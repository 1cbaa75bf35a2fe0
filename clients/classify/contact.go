package classify

import (
	"bytes"
	"strings"
)

var (
	mailboxBytes = newCharset(alnumChars + "._%+-'").withHighBytes()
	// roleMailboxes belong to a function or stand for anybody.
	roleMailboxes = newWordSet(`info support help helpdesk contact contactus hello hi sales admin administrator root noreply
		no donotreply do postmaster webmaster hostmaster abuse security privacy legal dpo press media pr billing accounts
		accounting invoices orders office website web team jobs careers recruiting hr marketing service services customerservice
		customer feedback enquiries inquiries news newsletter notifications notification alerts bot git hg svn dev devs
		developers ops bugs copyright dmca compliance trust safety conduct opensource oss mail mailer email e user users
		username name you your yourname youremail me my myemail myname someone somebody something anyone test testing tester testuser
		example sample demo foo bar baz qux abc xyz a b x first firstname recipient sender to from owner guest
		ubuntu ec2 api system bounce reply events partners community reservations bookings editor appeals licensing golang
		it operations devops peopleops itservicedesk training newsbureau soc servicedesk itsupport benefits payroll finance reception facilities procurement purchasing admissions returns maintainers list announce discuss subscribe unsubscribe address invalid valid new old other another person`)
	// teamMailboxes end a role's mailbox, and are no surnames.
	teamMailboxes  = newWordSet("team support help helpdesk info ops peopleops admin security payroll finance travel hr it sales billing schedule requests")
	stockPeople    = newWordSet("alice bob carol charlie dave eve john jane joe johndoe janedoe jdoe jsmith mary gopher")
	fileExtensions = newWordSet("png jpg jpeg gif svg webp js ts css json go py service socket html txt md")
	stockDomains   = newWordSet("example test invalid localhost domain company yourcompany yourdomain mycompany foo bar acme email")
	listHosts      = newWordList("noreply lists. googlegroups. gserviceaccount. .calendar.google. openssh.com libssh.org")
)

// email reads the address whose "@" is at i.
func (s *scanner) email(i int) {
	const maxMailbox, maxHost = 64, 253
	start := alnums.find(s.text, mailboxBytes.skipBack(s.text, i, maxMailbox), maxMailbox)
	if start >= i {
		return
	}
	host := bytes.TrimRight(s.text[i+1:hostBytes.skip(s.text, i+1, maxHost)], ".-")
	end := i + 1 + len(host)
	suffix := host[bytes.LastIndexByte(host, '.')+1:]
	if len(suffix) == len(host) || len(suffix) < 2 || !letters.all(suffix) || fileExtensions.has(suffix) {
		return
	}
	mailbox := s.text[start:i]
	first := mailbox[:letters.skip(mailbox, 0, maxMailbox)]
	switch {
	case string(mailbox) == "git":
		s.report(ruleRepository, start, end)
	case s.inURL(start) || s.at(end) == ':' && (s.at(end+1) == '/' || s.at(end+1) == '~') || s.internalHost(host):
	case len(first) == 0 && !isFreeMail(host, mailbox) && len(mailbox) < len("12345"):
	case (roleMailboxes.has(first) || s.endsWithRole(span{start, i})) && !isFreeMail(host, mailbox) || listHosts.within(host):
	case s.introduces(s.nearby.example, start) && isStockHost(host):
	case s.nearby.attribution.within(start, 2*cueReach) && (s.at(start-1) == '<' || s.at(start-1) == '(' || s.code.last.within(start, codeReach)):
		s.report(ruleAttribution, start, end)
		s.nearby.attribution.end = end // a list of authors goes on
	case isStockHost(host) && (stockPeople.has(first) || s.code.last.within(start, codeReach)):
		s.settleStockMail()
		if !s.code.last.within(start, codeReach) {
			s.stockMail = span{start, end}
		}
	default:
		s.report(ruleEmail, start, end)
	}
}

// endsWithRole recognizes a team's mailbox such as emea-payroll. People join their
// own names with a full stop, or start with one that the lexicon knows.
func (s *scanner) endsWithRole(mailbox span) bool {
	hyphen := bytes.LastIndexByte(s.text[mailbox.start:mailbox.end], '-')
	return hyphen > 0 && teamMailboxes.has(s.text[mailbox.start+hyphen+1:mailbox.end]) && !s.holds(mailbox, kindName)
}

var leadIn = newCharset(" .,:'\"`(")

// introduces reports whether words such as "e.g." at p lead straight to i.
func (s *scanner) introduces(p span, i int) bool {
	if !p.within(i, len(`., "(`)) || p.end > i {
		return false
	}
	return leadIn.all(s.text[p.end:i]) && (s.text[p.end] != '.' || p.end-p.start == len("e.g"))
}

// settleStockMail reports the pending stock address: no code has followed it.
func (s *scanner) settleStockMail() {
	if p := s.stockMail; p.end > 0 {
		s.report(ruleEmail, p.start, p.end)
	}
	s.stockMail = span{}
}

// inURL reports whether the mailbox at i is the user or password of a URL.
func (s *scanner) inURL(i int) bool {
	if s.at(i-1) == ':' {
		i = mailboxBytes.skipBack(s.text, i-1, maxKey)
	}
	return hasSuffix(s.text[:i], "://")
}

func isStockHost(host []byte) bool {
	dot := bytes.LastIndexByte(host, '.')
	name := host[bytes.LastIndexByte(host[:dot], '.')+1 : dot]
	return stockDomains.has(name) || stockDomains.has(host[dot+1:])
}

var freeMailHosts = newWordSet("gmail googlemail yahoo hotmail outlook icloud proton protonmail aol gmx")

// isFreeMail reports whether a mailbox that starts like a role is a person's.
func isFreeMail(host, mailbox []byte) bool {
	return freeMailHosts.has(host[:bytes.IndexByte(host, '.')]) && !letters.all(mailbox) &&
		!strings.HasPrefix(string(mailbox), "your")
}

// prefixedPhone reads "+44 20 7946 0958" or "(415) 555-0134" from its sign at i.
func (s *scanner) prefixedPhone(i int) {
	if alnums[s.at(i-1)] || s.saturated(rulePhone) {
		return
	}
	end := s.identifierEnd(i)
	text, _, _ := bytes.Cut(s.text[i:end], []byte("x")) // an extension
	text = bytes.TrimRight(text, upperChars+" ")
	n := digits.count(text)
	if n < 9 || n > 15 || letters.any(text) || isTollFree(text) || isDummyNumber(text) || isDecimal(text[1:]) {
		return
	}
	valid := text[1] != '0' && n >= 10 && !isCalendarDate(text[1:])
	if text[0] == '(' {
		area := digits.skip(text, 1, maxShape)
		valid = area >= 3 && area <= 6 && area < len(text) && text[area] == ')' && n >= 10 && n <= 11 && !isYear(text[1:area])
	}
	if valid && !s.corporate(i) && !s.introduces(s.nearby.example, i) {
		s.report(rulePhone, i, i+len(text))
	}
}

// isTollFree reports whether a number is one that only firms have.
func isTollFree(text []byte) bool {
	d := digitsOf(text)
	if len(d) == 11 && d[0] == 1 {
		d = d[1:]
	}
	return len(d) == 10 && d[0] == 8 && d[1] == d[2] && d[1] != 1 && d[1] != 9 ||
		len(d) >= 10 && d[0] == 0 && numberOf(d[1:4]) == 800
}

// validNANP checks a North American number.
func validNANP(text []byte) bool {
	return !isTollFree(text) && (len(text) == len("999-999-9999") || text[0] == '1') && !hasPrefix(text, "123")
}

// validNational passes a number that starts with a trunk prefix.
func validNational(text []byte) bool {
	return text[0] == '0' && (text[1] != '0' || hasPrefix(text, "001-")) && !isTollFree(text) && !hasPrefix(text, "01 02 03")
}
