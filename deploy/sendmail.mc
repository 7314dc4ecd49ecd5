dnl Hamwise for Sendmail. Add the last line to /etc/mail/sendmail.mc, above the MAILER lines,
dnl then rebuild sendmail.cf and restart Sendmail (on Debian: sendmailconfig).
dnl
dnl There is no F= flag, so mail flows unfiltered while Hamwise is down. F=T would defer it.
dnl T= limits the wait to connect, to send, for each reply, and for the verdict.
INPUT_MAIL_FILTER(`hamwise', `S=inet:8894@127.0.0.1, T=C:30s;S:30s;R:30s;E:5m')dnl
