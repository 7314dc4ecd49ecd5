# Files the mail that Hamwise flagged as spam into Junk. Install as /etc/hamwise/junk.sieve.
# Dovecot reads it as the mail's owner, who cannot save a compiled copy there, so after
# each change run: sievec /etc/hamwise/junk.sieve
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :create "Junk";
    stop;
}
