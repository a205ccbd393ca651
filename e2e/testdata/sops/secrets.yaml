greeting: ENC[AES256_GCM,data:m5hpjJpHgR59cd/2PzeTG08sCO3G,iv:1+ViuGWEtPjmr9U2Uzad1HY6S/MJ1PcpTJd24p5EBDg=,tag:2JjD1yFP80veq2HzrmTGDw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBxV3EwclNidmNiNEpZZEFL
            anprSCtLUFZ6ZFl4M2NUc1N2MjRCSDExQ2x3CnhoZFVFWGxKMkFiVW9Ra1Q2cUJv
            TXRUNEUySDkwVjE5N2ZZWjRPWHNzWVEKLS0tIHhDdExFaXkzbjZhNzVlRE1FbDly
            cW96eGoyR21IaTkrK1lnTWp0U09XMVEKD7XThjAb1+Kcuc1varOtwvuw6lh9sJw1
            B4opM5xRyAmSUXdYw21Oon+8GU7AfPzLpnPQluLyQtHS5l7vOaCgqQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1zvh6ae6ww35r4468tgu9yl4anjqr4dr5c75pvrapnkz9v04dl4rsc9qvr2
    lastmodified: "2027-01-04T21:27:24Z"
    mac: ENC[AES256_GCM,data:vHis+79MgwzUcogK2ndX5tES3J4+0LlYPPMCMKX0dQlzDxk97yxJpZ/RJIsDTbZN0YV+cOISO4u72NyzhM/KCL986fzeuJ+U0Ndbe5vu/bJPsxui+aEaJXDWZHXWZ4PuteUMsy4WitCUh9dY8r42CTOCAuKlqp3X1Bmz88BFZ3g=,iv:mUY5amdnTZxMnOzKpPQXonHCejL64/5fj/d1mMtebD8=,tag:/gRN4NJmC2MUvvnNVIzHmw==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
